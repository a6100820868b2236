package io.sparkcollectives.benchmarks;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import java.io.Serializable;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One collective at one size, in float32. The programs in benchmarks/peers measure it the same way:
 * each sample refills the data, meets at a barrier, times {@code calls} calls, takes the slowest
 * rank's time and checks the result. The figure is the median sample.
 */
record Sweep(String call, int bytes, int samples, int calls) implements Serializable {
  /** Another library's allReduce, which gives its result. */
  interface Summer {
    float[] sum(float[] data) throws Exception;
  }

  static Sweep of(String call, int bytes) {
    return new Sweep(
        call,
        bytes,
        Math.max(3, Math.min(101, (128 << 20) / bytes)) | 1,
        bytes <= 64 << 10 && call.equals("allReduce") ? 10 : 1);
  }

  /** Calls until the JIT rests, which on two cores would otherwise take one from the ranks. */
  static void warmUp(Communicator comm) throws Exception {
    CompilationMXBean jit = ManagementFactory.getCompilationMXBean();
    for (long round = 0, quiet = 0; round < 60 && quiet < 3; round++) {
      long before = jit.getTotalCompilationTime();
      long started = System.nanoTime();
      while (comm.max(System.nanoTime() - started) < 100_000_000) {
        new Sweep("allReduce", 8, 101, 10).measure(comm);
        new Sweep("allReduce", 4 << 10, 101, 10).measure(comm);
        new Sweep("allReduce", 1 << 20, 3, 1).measure(comm);
      }
      quiet = comm.max(jit.getTotalCompilationTime() - before) == 0 ? quiet + 1 : 0;
    }
  }

  String label() {
    return call + ", " + Report.size(bytes);
  }

  /** As the peers' programs take it. */
  String argument() {
    return call + ":" + bytes + ":" + samples + ":" + calls;
  }

  double measure(Communicator comm) throws Exception {
    return measure(comm, comm, null);
  }

  /** {@code comm} is measured, or else {@code other}; {@code plain} has no forced algorithm. */
  double measure(Communicator plain, Communicator comm, @Nullable Summer other) throws Exception {
    int n = bytes / Float.BYTES;
    float[][] data = {new float[n]};
    float[] out = new float[call.equals("allReduce") ? 0 : n];
    Tensor input = Tensor.of(data[0]);
    Tensor output = Tensor.of(out);
    double[] seconds = new double[samples];
    for (int sample = -samples / 2; sample < samples; sample++) {
      fill(data[0], comm.rank());
      plain.barrier();
      long started = System.nanoTime();
      for (int i = 0; i < calls; i++) {
        if (other != null) {
          data[0] = other.sum(data[0]);
        } else {
          call(comm, input, output);
        }
      }
      seconds[Math.max(0, sample)] = plain.max((System.nanoTime() - started) / 1e9 / calls);
      Timing.check(isRight(comm.rank(), comm.size(), data[0], out), call);
    }
    return Timing.median(seconds);
  }

  private static void fill(float[] data, int rank) {
    for (int i = 0; i < data.length; i++) {
      data[i] = (float) (i % 7 + rank);
    }
  }

  private void call(Communicator comm, Tensor data, Tensor out) {
    int block = (int) data.size() / comm.size();
    switch (call) {
      case "allReduce" -> comm.allReduce(data, ReduceOp.SUM);
      case "reduceScatter" -> comm.reduceScatterInto(data, ReduceOp.SUM, out.slice(0, block));
      case "allGather" -> comm.allGatherInto(data.slice(0, block), out);
      default -> comm.allToAllInto(data, out);
    }
  }

  private boolean isRight(int rank, int size, float[] data, float[] out) {
    int block = data.length / size;
    IntToDoubleFunction sum = i -> size * (i % 7) + size * (size - 1) / 2.0;
    double growth = Math.pow(size, calls - 1);
    return switch (call) {
      case "allReduce" ->
          IntStream.range(0, data.length).allMatch(i -> data[i] == sum.applyAsDouble(i) * growth);
      case "reduceScatter" ->
          IntStream.range(0, block).allMatch(i -> out[i] == sum.applyAsDouble(rank * block + i));
      default -> {
        int first = call.equals("allGather") ? 0 : rank * block;
        yield IntStream.range(0, out.length)
            .allMatch(i -> (int) out[i] == (first + i % block) % 7 + i / block);
      }
    };
  }
}
