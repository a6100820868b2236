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
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.sql.SparkSession;

/** Measures across a network. It needs four hosts of two slots, and picks ranks among them. */
final class LinksBenchmark {
  private static final int BYTES = 64 << 20;
  private static final CollectiveCase SUM = new CollectiveCase("allReduce", BYTES, 1, 1);
  private static final int ROWS = 4096;

  /** For this many runs the executors' JIT takes a tenth of the cores, which all hosts share. */
  private static final int WARM_UPS = 60;

  private interface Measurement extends Serializable {
    Samples[] run(Communicator comm) throws Exception;
  }

  private LinksBenchmark() {}

  static void run(Report report) {
    try (SparkSession spark = Clusters.start(8, 2048)) {
      Collectives<Integer> gang = Clusters.gang(spark, 8);
      Measurement besideTcp =
          comm -> Timing.alternate(1, 5, () -> SUM.measure(comm), () -> twoWayTcp(comm));
      for (int hosts = 2; hosts <= 4; hosts++) {
        Samples[] seconds = onHosts(gang.option("transport", "tcp"), hosts, 1, besideTcp);
        double bus = 2.0 * (hosts - 1) / hosts * BYTES / seconds[0].median();
        report.row(
            "work | bus bandwidth | two-way TCP, each way | share",
            SUM.label() + ", " + hosts + " hosts",
            megabytes(bus),
            megabytes(BYTES / seconds[1].median()),
            Math.round(100 * bus * seconds[1].median() / BYTES) + "%");
      }
      Measurement besideRing =
          comm -> {
            Timing.Contender ring = () -> SUM.measure(comm, comm.using(Algorithm.RING), null);
            return Timing.alternate(1, 3, () -> SUM.measure(comm), ring);
          };
      Samples[] seconds = onHosts(gang.option("reproducible", "false"), 2, 2, besideRing);
      String work = SUM.label() + ", 2 hosts of 2 ranks, host-aware with reproducible=false";
      report.add(work, seconds[0], "a flat ring that alternates hosts", seconds[1]);
      overlap(report, gang, "grouped", 2, 512, 768, 1024, 1536);
      overlap(report, gang, "batched", 4, 256, 384, 512, 768);
    }
  }

  private static String megabytes(double bytesPerSecond) {
    return String.format(Locale.ROOT, "%.1f MB/s", bytesPerSecond / 1e6);
  }

  /** Measures on {@code perHost} ranks of each of that many hosts. The ranks alternate hosts. */
  private static Samples[] onHosts(
      Collectives<Integer> gang, int hosts, int perHost, Measurement measurement) {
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
          return chosen ? measurement.run(group) : new Samples[0];
        });
  }

  /** Times a fused operator for each K, from matmuls shorter than their transfers to longer. */
  private static void overlap(
      Report report, Collectives<Integer> gang, String operator, int hosts, int... ks) {
    for (int k : ks) {
      FusedCase work = new FusedCase(operator, ElementType.FLOAT32, 1, ROWS, k, 31);
      int warmUps = k == ks[0] ? WARM_UPS : 5;
      Measurement all =
          comm -> {
            try (var fused = work.fused(comm);
                var unfused = work.unfused(comm);
                var sockets = work.besideSockets(comm);
                var alone = work.alone(comm)) {
              return Timing.alternate(warmUps, work.samples(), fused, unfused, sockets, alone);
            }
          };
      report.compare(
          "ours | matmul, then the collectives | matmul beside plain sockets | matmul alone",
          work.label() + ", K = " + k,
          Stream.of(onHosts(gang, hosts, 1, all)).map(Optional::of).toList());
    }
  }

  private static double twoWayTcp(Communicator comm) throws Exception {
    try (PlainSockets sockets = new PlainSockets(comm, 2, BYTES)) {
      comm.barrier();
      return comm.max(Timing.seconds(() -> sockets.exchange(() -> 0)));
    }
  }
}
