package io.sparkcollectives.benchmarks;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.local.LocalGroup;
import io.sparkcollectives.mc2.MatMulAllReduce;
import java.nio.file.Path;
import java.util.Locale;

/**
 * Times one bfloat16 product on a GPU, beside PyTorch. Both keep the weight on the device, and x
 * and y in ordinary host memory. dev/device-test starts this without Spark.
 */
public final class GpuBenchmark {
  private static final int RUNS = 5;

  private GpuBenchmark() {}

  /** Takes the side of the matrices, by default 8,192. */
  public static void main(String[] args) {
    int side = args.length > 0 ? Integer.parseInt(args[0]) : 8192;
    LocalGroup.of(1).option("device", "cuda").resource("gpu", "0").forEach(comm -> run(comm, side));
  }

  private static void run(Communicator comm, int side) throws Exception {
    float[] x = ExactInputs.floats(1, side * side);
    float[] w = ExactInputs.floats(2, side * side);
    float[] lastRow = new float[side];
    for (int i = 0; i < w.length; i++) {
      lastRow[i % side] += x[x.length - side + i / side] * w[i];
    }
    Tensor expected = Tensor.of(lastRow, 1, side).to(ElementType.BFLOAT16);
    Tensor input = Tensor.of(x, side, side).to(ElementType.BFLOAT16);
    Tensor weight = Tensor.of(w, side, side).to(ElementType.BFLOAT16);
    Peers peers = new Peers(Path.of(requireNonNull(System.getenv("PROJECT_ROOT"))));
    try (var op = MatMulAllReduce.on(comm).weight(weight).prepare()) {
      Timing.Timed product =
          () -> Timing.check(op.run(input).slice(side - 1, side).equals(expected), "Our product");
      Timing.Contender ours =
          () -> Timing.alternate(RUNS, RUNS, () -> Timing.seconds(product))[0].median();
      Samples[] seconds = Timing.alternate(1, 3, ours, () -> peers.torchOnGpu(side, RUNS));
      System.out.printf(
          Locale.ROOT,
          "bfloat16, %,d cubed: ours %s, PyTorch %s (%s)%n",
          side,
          Report.time(seconds[0].median()),
          Report.time(seconds[1].median()),
          seconds[1].ratioTo(seconds[0]));
    }
  }
}
