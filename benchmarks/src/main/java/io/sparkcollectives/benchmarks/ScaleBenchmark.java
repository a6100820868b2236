package io.sparkcollectives.benchmarks;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.internal.schedule.AlgorithmTable;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.schedule.Schedule;
import io.sparkcollectives.internal.schedule.Step;
import java.util.HashSet;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;

/** Times 64 ranks, and computes from the schedules what more ranks would cost. */
final class ScaleBenchmark {
  private static final int RANKS = 64;

  private ScaleBenchmark() {}

  static void run(Report report) {
    try (SparkSession spark = Clusters.start(4, RANKS / 4, 2048)) {
      for (int bytes : new int[] {8, 16 << 20}) {
        // The first large calls would time the JIT, which 64 ranks leave little of the cores.
        CollectiveCase allReduce = new CollectiveCase("allReduce", bytes, bytes > 8 ? 21 : 5, 1);
        double seconds = Clusters.gang(spark, RANKS).run((comm, unused) -> allReduce.measure(comm));
        String label = allReduce.label() + ", " + RANKS + " ranks in 4 executors";
        report.row("measured | time", label, Report.time(seconds));
      }
    }
    for (long bytes : new long[] {1 << 10, 16 << 20}) {
      IntStream.of(2, 16, 64, 100, 256, 1000, 1024)
          .forEach(ranks -> printCosts(report, ranks, bytes));
    }
  }

  private static void printCosts(Report report, int ranks, long bytes) {
    AlgorithmTable.AlgorithmRow entry =
        AlgorithmTable.select(
            "allReduce", Collective.ALL_REDUCE, Algorithm.AUTO, ranks, bytes, false, true);
    long rounds = 0;
    long sent = 0;
    long connections = 0;
    for (int rank = 0; rank < ranks; rank++) {
      Schedule schedule = entry.builder().build(rank, ranks, -1);
      Set<Integer> peers = new HashSet<>();
      long ownRounds = 0;
      long blocks = 0;
      for (Step step : schedule.steps()) {
        ownRounds += step.locals().isEmpty() ? 1 : 0;
        blocks += Stream.ofNullable(step.send()).mapToLong(send -> send.blocks().length).sum();
        Stream.ofNullable(step.send()).forEach(send -> peers.add(send.peer()));
        Stream.ofNullable(step.receive()).forEach(receive -> peers.add(receive.peer()));
      }
      rounds = Math.max(rounds, ownRounds);
      sent = Math.max(sent, blocks * bytes / (schedule.foldsBlocks() ? 1 : schedule.blocks()));
      connections = Math.max(connections, peers.size());
    }
    report.row(
        "computed: allReduce of | ranks | AUTO takes | rounds | most sent by a rank | most connections | treeAggregate's driver receives",
        Report.size(bytes),
        ranks,
        entry.algorithm(),
        rounds,
        Report.size(sent),
        connections,
        Report.size(bytes * resultsAtDriver(ranks)));
  }

  /** How many partial results treeAggregate leaves for the driver, at its default depth of 2. */
  private static int resultsAtDriver(int partitions) {
    int scale = Math.max(2, (int) Math.ceil(Math.sqrt(partitions)));
    int left = partitions;
    while (left > scale + Math.ceil((double) left / scale)) {
      left /= scale;
    }
    return left;
  }
}
