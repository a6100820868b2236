package io.sparkcollectives.benchmarks;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.distributed.Collectives;
import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.SparkSession;

/** Across a network. It needs four hosts with two slots each, and picks its ranks among them. */
final class LinksBenchmark {
  private static final int BYTES = 64 << 20;
  private static final Sweep SUM = new Sweep("allReduce", BYTES, 1, 1);
  private static final int ROWS = 4096;

  /** Until then the executors' compilers take a tenth of the cores that all hosts share. */
  private static final int WARM_UPS = 60;

  private interface Measurement<R> extends Serializable {
    R run(Communicator comm) throws Exception;
  }

  private LinksBenchmark() {}

  static void run(Report report) {
    try (SparkSession spark = Clusters.start(8, 2048)) {
      Collectives<Integer> gang = Collectives.on(Clusters.ranks(spark, 8)).ranks(8);
      for (int hosts = 2; hosts <= 4; hosts++) {
        Samples[] seconds =
            on(
                gang.option("transport", "tcp"),
                hosts,
                1,
                comm -> Timing.alternate(1, 5, () -> SUM.measure(comm), () -> twoWayTcp(comm)));
        double bus = 2.0 * (hosts - 1) / hosts * BYTES / seconds[0].median();
        report.row(
            List.of("work", "bus bandwidth", "two-way TCP, each way", "share"),
            List.of(
                SUM.label() + ", " + hosts + " hosts",
                megabytes(bus),
                megabytes(BYTES / seconds[1].median()),
                Math.round(100 * bus * seconds[1].median() / BYTES) + "%"));
      }
      Samples[] seconds =
          on(
              gang.option("reproducible", "false"),
              2,
              2,
              comm ->
                  Timing.alternate(
                      1,
                      3,
                      () -> SUM.measure(comm),
                      () -> SUM.measure(comm, comm.using(Algorithm.RING), null)));
      report.add(
          SUM.label() + ", 2 hosts of 2 ranks, host-aware with reproducible=false",
          seconds[0],
          "a flat ring that alternates hosts",
          seconds[1]);
      overlap(report, gang, "grouped", 2, 512, 768, 1024, 1536);
      overlap(report, gang, "batched", 4, 256, 384, 512, 768);
    }
  }

  private static String megabytes(double bytesPerSecond) {
    return String.format(Locale.ROOT, "%.1f MB/s", bytesPerSecond / 1e6);
  }

  /**
   * Rank 0's figures from a group with that many ranks on each of that many hosts, in alternation.
   */
  private static <R> R on(
      Collectives<Integer> gang, int hosts, int perHost, Measurement<R> measurement) {
    return gang.run(
            (comm, unused) -> {
              List<String> all =
                  comm.allGatherObjects(SparkEnv.get().blockManager().blockManagerId().host());
              int host = all.stream().distinct().toList().indexOf(all.get(comm.rank()));
              int place = Collections.frequency(all.subList(0, comm.rank()), all.get(comm.rank()));
              boolean chosen = host < hosts && place < perHost;
              Communicator group = comm.split(chosen ? 1 : 0, place * hosts + host);
              require(
                  !chosen || group.size() == hosts * perHost,
                  "The ranks are on %s; expected four hosts with two each.",
                  all);
              return chosen ? List.of(measurement.run(group)) : List.<R>of();
            })
        .get(0);
  }

  /** From a matmul that is shorter than its transfers to one that is longer. */
  private static void overlap(
      Report report, Collectives<Integer> gang, String operator, int hosts, int... ks) {
    for (int k : ks) {
      FusedCase work = new FusedCase(operator, ElementType.FLOAT32, 1, ROWS, k, 31);
      int warmUps = k == ks[0] ? WARM_UPS : 5;
      report.compare(
          work.label() + ", K = " + k,
          List.of("matmul, then the collectives", "matmul beside plain sockets", "matmul alone"),
          on(
              gang,
              hosts,
              1,
              comm -> {
                try (var fused = work.fused(comm);
                    var unfused = work.unfused(comm);
                    var sketch = work.sketch(comm);
                    var alone = work.alone(comm)) {
                  return Timing.alternate(warmUps, work.samples(), fused, unfused, sketch, alone);
                }
              }));
    }
  }

  private static double twoWayTcp(Communicator comm) throws Exception {
    try (PlainSockets sockets = new PlainSockets(comm, 2, BYTES)) {
      comm.barrier();
      return comm.max(Timing.seconds(() -> sockets.exchange(() -> 0)));
    }
  }
}
