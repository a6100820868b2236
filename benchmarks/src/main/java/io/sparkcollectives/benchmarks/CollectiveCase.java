package io.sparkcollectives.benchmarks;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import java.io.Serializable;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One collective at one size, in float32. The programs in benchmarks/peers measure it the same way:
 * each sample refills the data, meets at a barrier, times {@code calls} calls, takes the slowest
 * rank's time and checks the result. The figure is the median sample.
 */
record CollectiveCase(String call, int bytes, int samples, int calls) implements Serializable {
  /** Another library's allReduce, which gives its result. */
  interface PeerAllReduce {
    float[] sum(float[] data) throws Exception;
  }

  /** Short cases for warming up, which take every code path of the long ones. */
  static final List<CollectiveCase> TYPICAL =
      List.of(
          new CollectiveCase("allReduce", 8, 101, 10),
          new CollectiveCase("allReduce", 4 << 10, 101, 10),
          new CollectiveCase("allReduce", 64 << 10, 11, 10),
          new CollectiveCase("allReduce", 768 << 10, 1, 1),
          new CollectiveCase("reduceScatter", 768 << 10, 1, 1),
          new CollectiveCase("allGather", 768 << 10, 1, 1),
          new CollectiveCase("allToAll", 768 << 10, 1, 1));

  /** Values repeat with period 7, so data is filled and checked in pieces of this length. */
  private static final int PATTERN_LENGTH = 7 * 256;

  static CollectiveCase of(String call, int bytes) {
    return new CollectiveCase(
        call,
        bytes,
        Math.max(3, Math.min(101, (128 << 20) / bytes)) | 1,
        bytes <= 64 << 10 && call.endsWith("llReduce") ? 10 : 1);
  }

  static void warmUp(Communicator comm, List<CollectiveCase> cases, boolean allocated)
      throws Exception {
    Tensor memory = memoryFor(cases, comm, allocated);
    Timing.untilCompiled(
        comm,
        () -> {
          for (CollectiveCase each : cases) {
            each.measure(comm, comm, memory, null);
          }
        });
  }

  private static Tensor memoryFor(
      List<CollectiveCase> cases, Communicator comm, boolean allocated) {
    int count = cases.stream().mapToInt(CollectiveCase::floatCount).max().orElse(0);
    return allocated
        ? comm.allocate(ElementType.FLOAT32, count)
        : Tensor.zeros(ElementType.FLOAT32, count);
  }

  /** The seconds of each case, on allocated tensors or on the heap. */
  static double[] measureAll(
      List<CollectiveCase> cases, Communicator plain, Communicator comm, boolean allocated)
      throws Exception {
    Tensor memory = memoryFor(cases, plain, allocated);
    double[] seconds = new double[cases.size()];
    for (int i = 0; i < seconds.length; i++) {
      seconds[i] = cases.get(i).measure(plain, comm, memory, null);
    }
    return seconds;
  }

  /** The size of the input and the output together. */
  private int floatCount() {
    return bytes / Float.BYTES * (call.endsWith("llReduce") ? 1 : 2);
  }

  String label() {
    return call + ", " + Report.size(bytes);
  }

  /** The case as an argument of the peers' programs. */
  String argument() {
    return call + ":" + bytes + ":" + samples + ":" + calls;
  }

  double measure(Communicator comm) throws Exception {
    return measure(comm, comm, null);
  }

  /**
   * Gives the median seconds of one call.
   *
   * @param plain the communicator for barriers, with no forced algorithm
   * @param peer if given, it is timed in place of {@code comm}
   */
  double measure(Communicator plain, Communicator comm, @Nullable PeerAllReduce peer)
      throws Exception {
    return measure(plain, comm, memoryFor(List.of(this), plain, false), peer);
  }

  private double measure(
      Communicator plain, Communicator comm, Tensor memory, @Nullable PeerAllReduce peer)
      throws Exception {
    int n = bytes / Float.BYTES;
    Tensor input = memory.slice(0, n);
    Tensor output = memory.slice(n, floatCount());
    double[] seconds = new double[samples];
    for (int sample = -samples / 2; sample < samples; sample++) {
      fill(input.asFloatBuffer(), pattern(n, i -> i % 7 + comm.rank()));
      if (sample == -samples / 2) {
        fill(output.asFloatBuffer(), pattern(n, i -> -1));
      }
      float[] theirs = peer == null ? new float[0] : input.asFloatBuffer().array();
      plain.barrier();
      long started = System.nanoTime();
      for (int i = 0; i < calls; i++) {
        if (peer != null) {
          theirs = peer.sum(theirs);
        } else {
          call(comm, input, output);
        }
      }
      seconds[Math.max(0, sample)] = plain.max((System.nanoTime() - started) / 1e9 / calls);
      Tensor sums = peer == null ? input : Tensor.of(theirs);
      Timing.check(isRight(comm.rank(), comm.size(), sums, output), call);
    }
    return Timing.median(seconds);
  }

  private static float[] pattern(int most, IntToDoubleFunction value) {
    float[] pattern = new float[Math.min(PATTERN_LENGTH, most)];
    for (int i = 0; i < pattern.length; i++) {
      pattern[i] = i < 7 ? (float) value.applyAsDouble(i) : pattern[i - 7];
    }
    return pattern;
  }

  private static void fill(FloatBuffer data, float[] pattern) {
    while (data.hasRemaining()) {
      data.put(pattern, 0, Math.min(pattern.length, data.remaining()));
    }
  }

  private static boolean holds(Tensor data, IntToDoubleFunction value) {
    FloatBuffer found = data.asFloatBuffer();
    FloatBuffer pattern = FloatBuffer.wrap(pattern(found.limit(), value));
    for (int at = 0; at < found.limit(); at += PATTERN_LENGTH) {
      int count = Math.min(PATTERN_LENGTH, found.limit() - at);
      if (!found.slice(at, count).equals(pattern.limit(count))) {
        return false;
      }
    }
    return true;
  }

  private void call(Communicator comm, Tensor data, Tensor out) {
    int block = (int) data.size() / comm.size();
    switch (call) {
      case "allReduce" -> comm.allReduce(data, ReduceOp.SUM);
      case "async allReduce" -> comm.async().allReduce(data, ReduceOp.SUM).join();
      case "reduceScatter" -> comm.reduceScatterInto(data, ReduceOp.SUM, out.slice(0, block));
      case "allGather" -> comm.allGatherInto(data.slice(0, block), out);
      default -> comm.allToAllInto(data, out);
    }
  }

  private boolean isRight(int rank, int size, Tensor data, Tensor out) {
    int block = (int) data.size() / size;
    IntToDoubleFunction sum = i -> size * (i % 7) + size * (size - 1) / 2.0;
    double growth = Math.pow(size, calls - 1);
    return switch (call) {
      case "allReduce", "async allReduce" -> holds(data, i -> sum.applyAsDouble(i) * growth);
      case "reduceScatter" -> holds(out.slice(0, block), i -> sum.applyAsDouble(rank * block + i));
      default -> {
        int first = call.equals("allGather") ? 0 : rank * block;
        yield IntStream.range(0, size)
            .allMatch(
                from ->
                    holds(
                        out.slice(from * block, (from + 1) * block), i -> (first + i) % 7 + from));
      }
    };
  }
}
