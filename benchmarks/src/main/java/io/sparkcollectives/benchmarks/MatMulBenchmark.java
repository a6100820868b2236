package io.sparkcollectives.benchmarks;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.local.LocalGroup;
import io.sparkcollectives.mc2.GroupedMatMulAllReduce;
import java.util.List;
import org.bytedeco.dnnl.IntMemoryMap;
import org.bytedeco.dnnl.engine;
import org.bytedeco.dnnl.global.dnnl;
import org.bytedeco.dnnl.matmul;
import org.bytedeco.dnnl.memory;
import org.bytedeco.dnnl.reorder;
import org.bytedeco.dnnl.stream;
import org.bytedeco.javacpp.FloatPointer;

/**
 * Measures what the operator costs beyond its matmul. The peer is oneDNN at its best: one call,
 * with x and y already in native memory and the weight reordered. Ours takes and gives Java arrays.
 */
final class MatMulBenchmark {
  private static final int ROWS = 1024;
  private static final int WIDTH = 2048;

  private MatMulBenchmark() {}

  static void run(Report report) {
    Samples[] seconds = LocalGroup.run(1, MatMulBenchmark::measure).get(0);
    String work = "GroupedMatMulAllReduce on 1 rank, float32, 1,024 x 2,048 x 2,048";
    report.add(work, seconds[0], "bare oneDNN", seconds[1]);
  }

  /** Runs both on the rank's own thread, so that they have the same OpenMP threads. */
  private static Samples[] measure(Communicator comm) throws Exception {
    float[] x = ExactInputs.floats(1, ROWS * WIDTH);
    float[] w = ExactInputs.floats(2, WIDTH * WIDTH);
    List<Tensor> weights = List.of(Tensor.of(w, WIDTH, WIDTH));
    try (var op = GroupedMatMulAllReduce.on(comm).weights(weights).prepare()) {
      BareOneDnn bare = new BareOneDnn(x, w);
      List<Tensor> xs = List.of(Tensor.of(x, ROWS, WIDTH));
      Timing.Contender ours = () -> Timing.seconds(() -> op.run(xs));
      Samples[] seconds = Timing.alternate(50, 200, ours, () -> Timing.seconds(bare::run));
      Timing.check(op.run(xs).get(0).asFloatBuffer().equals(bare.y.asBuffer()), "The operator");
      return seconds;
    }
  }

  private static final class BareOneDnn {
    private final engine cpu = new engine(engine.kind.cpu, 0);
    private final stream queue = new stream(cpu);
    private final IntMemoryMap arguments = new IntMemoryMap();
    private final matmul product;
    private final FloatPointer y;

    BareOneDnn(float[] x, float[] w) {
      memory.desc rows = layout(ROWS, memory.format_tag.ab);
      matmul.primitive_desc plan =
          new matmul.primitive_desc(cpu, rows, layout(WIDTH, memory.format_tag.any), rows);
      memory plain = filled(layout(WIDTH, memory.format_tag.ab), w);
      memory weight = new memory(plan.weights_desc(), cpu);
      new reorder(plain, weight).execute(queue, plain, weight);
      queue._wait();
      memory result = new memory(rows, cpu);
      arguments
          .put(dnnl.DNNL_ARG_SRC, filled(rows, x))
          .put(dnnl.DNNL_ARG_WEIGHTS, weight)
          .put(dnnl.DNNL_ARG_DST, result);
      product = new matmul(plan);
      y = new FloatPointer(result.get_data_handle()).capacity(x.length);
    }

    private static memory.desc layout(int rows, memory.format_tag tag) {
      return new memory.desc(new long[] {rows, WIDTH}, memory.data_type.f32, tag);
    }

    private memory filled(memory.desc layout, float[] values) {
      memory filled = new memory(layout, cpu);
      new FloatPointer(filled.get_data_handle()).put(values);
      return filled;
    }

    void run() {
      product.execute(queue, arguments);
      queue._wait();
    }
  }
}
