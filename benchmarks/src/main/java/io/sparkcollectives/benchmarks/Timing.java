package io.sparkcollectives.benchmarks;

import io.sparkcollectives.Communicator;
import java.lang.management.CompilationMXBean;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.stream.Stream;

/** Times contenders in turns, so that a slow spell of the machine affects them all. */
final class Timing {
  /** Runs once, checks its result, and gives the seconds that count. */
  interface Contender {
    double run() throws Exception;
  }

  interface Timed {
    void run() throws Exception;
  }

  private Timing() {}

  static Samples[] alternate(int warmUps, int rounds, Contender... contenders) throws Exception {
    double[][] seconds = new double[contenders.length][rounds];
    for (int round = -warmUps; round < rounds; round++) {
      for (int i = 0; i < contenders.length; i++) {
        seconds[i][Math.max(0, round)] = contenders[i].run();
      }
    }
    return Stream.of(seconds).map(Samples::of).toArray(Samples[]::new);
  }

  /** Repeats the work on all ranks until the JIT is idle, as it would take a core from them. */
  static void untilCompiled(Communicator comm, Timed work) throws Exception {
    CompilationMXBean jit = ManagementFactory.getCompilationMXBean();
    long begun = System.nanoTime();
    for (int quiet = 0; quiet < 3 && comm.max(System.nanoTime() - begun) < 15e9; ) {
      long before = jit.getTotalCompilationTime();
      long started = System.nanoTime();
      while (comm.max(System.nanoTime() - started) < 100_000_000) {
        work.run();
      }
      quiet = comm.max(jit.getTotalCompilationTime() - before) == 0 ? quiet + 1 : 0;
    }
  }

  static double median(double[] values) {
    double[] sorted = Arrays.stream(values).sorted().toArray();
    return (sorted[sorted.length / 2] + sorted[(sorted.length - 1) / 2]) / 2;
  }

  static double seconds(Timed work) throws Exception {
    long started = System.nanoTime();
    work.run();
    return (System.nanoTime() - started) / 1e9;
  }

  static void check(boolean right, String what) {
    if (!right) {
      throw new IllegalStateException(what + " gave a wrong result.");
    }
  }
}
