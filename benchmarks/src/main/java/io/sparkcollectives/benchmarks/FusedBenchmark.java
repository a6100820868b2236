package io.sparkcollectives.benchmarks;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/** Times the fused operators beside PyTorch with Gloo: K = N = 2,048, and a thread a rank. */
final class FusedBenchmark {
  private static final int TURNS = 15;

  private FusedBenchmark() {}

  static void run(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(4, 1536)) {
      compare(report, spark, "grouped", 2);
      compare(report, spark, "batched", 4);
    }
  }

  private static void compare(Report report, SparkSession spark, String operator, int ranks) {
    List<FusedCase> cases = new ArrayList<>();
    for (ElementType type : List.of(ElementType.FLOAT32, ElementType.BFLOAT16)) {
      // The mesh splits a group's rows in four.
      for (int rows : new int[] {ranks == 4 ? 4 : 1, 16, 64, 1024}) {
        cases.add(new FusedCase(operator, type, 4, rows, FusedCase.WIDTH, rows > 64 ? 1 : 5));
      }
    }
    List<List<double[]>> results =
        Clusters.gang(spark, ranks).run((comm, unused) -> measureAll(comm, cases));
    for (int i = 0; i < cases.size(); i++) {
      List<double[]> turns = results.get(i);
      // PyTorch's figure is that of its faster way.
      Optional<Samples> torch =
          IntStream.of(3, 4)
              .mapToObj(way -> column(turns, way))
              .flatMap(Optional::stream)
              .min((a, b) -> Double.compare(a.median(), b.median()));
      report.compare(
          "ours | PyTorch | bare oneDNN | PyTorch's matmul alone",
          cases.get(i).label(),
          List.of(column(turns, 0), torch, column(turns, 1), column(turns, 2)));
    }
  }

  private static Optional<Samples> column(List<double[]> turns, int index) {
    return Optional.of(turns)
        .filter(all -> index < all.get(0).length)
        .map(all -> new Samples(all.stream().map(turn -> turn[index]).toList()));
  }

  /** Rank 0 also drives PyTorch, so that the sides take turns within a second of each other. */
  private static List<List<double[]>> measureAll(Communicator comm, List<FusedCase> cases)
      throws Exception {
    Peers peers = Peers.find().filter(unused -> comm.rank() == 0).orElse(null);
    List<List<double[]>> results = new ArrayList<>();
    try (TorchPeer torch = peers == null ? null : peers.torch(comm.size())) {
      for (FusedCase each : cases) {
        results.add(measure(comm, each, torch));
      }
    }
    return results;
  }

  /** Each turn's seconds: ours, bare oneDNN's, and then PyTorch's figures if it is installed. */
  private static List<double[]> measure(
      Communicator comm, FusedCase work, @Nullable TorchPeer torch) throws Exception {
    List<double[]> turns = new ArrayList<>();
    try (FusedCase.Prepared ours = work.fused(comm);
        BareOneDnn bare = work.bare(comm)) {
      Timing.Contender products =
          () -> {
            comm.barrier();
            return Timing.seconds(
                () -> {
                  bare.run();
                  comm.barrier();
                });
          };
      Timing.untilCompiled(comm, ours::run);
      for (int turn = 0; turn <= TURNS; turn++) {
        double[] own = {median(work, ours), median(work, products)};
        double[] theirs = torch == null ? new double[0] : torch.seconds(work.argument());
        turns.add(DoubleStream.concat(DoubleStream.of(own), DoubleStream.of(theirs)).toArray());
      }
    }
    return new ArrayList<>(turns.subList(1, turns.size()));
  }

  private static double median(FusedCase work, Timing.Contender contender) throws Exception {
    return Timing.alternate(work.samples() / 2, work.samples(), contender)[0].median();
  }
}
