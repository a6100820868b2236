package io.sparkcollectives.benchmarks;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.internal.schedule.AlgorithmTable;
import io.sparkcollectives.internal.schedule.Collective;
import io.sparkcollectives.internal.util.Unchecked;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;

/** The collectives inside real executors, one rank in each, beside other libraries. */
final class CollectivesBenchmark {
  private static final int KIB = 1024;
  private static final int MIB = KIB * KIB;
  private static final List<Sweep> SUMS =
      IntStream.of(8, 4 * KIB, 64 * KIB, MIB, 16 * MIB, 128 * MIB)
          .mapToObj(bytes -> Sweep.of("allReduce", bytes))
          .toList();
  private static final List<Sweep> ALL =
      Stream.concat(
              SUMS.stream(),
              Stream.of("reduceScatter", "allGather", "allToAll")
                  .map(call -> Sweep.of(call, 16 * MIB)))
          .toList();

  private CollectivesBenchmark() {}

  private static Callable<double[]> ours(
      SparkSession spark, int ranks, String transport, List<Sweep> sweeps) {
    return () ->
        Collectives.on(Clusters.ranks(spark, ranks))
            .ranks(ranks)
            .option("transport", transport)
            .run(
                (comm, unused) -> {
                  Sweep.warmUp(comm);
                  return sweeps.stream()
                      .mapToDouble(sweep -> Unchecked.call(() -> sweep.measure(comm)))
                      .toArray();
                });
  }

  private static List<String> arguments(List<Sweep> sweeps) {
    return sweeps.stream().map(Sweep::argument).toList();
  }

  static void onOneHost(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(2, 2048)) {
      Map<String, Callable<double[]>> contenders =
          new LinkedHashMap<>(Map.of("ours", ours(spark, 2, "auto", ALL)));
      Peers.find()
          .ifPresent(
              peers -> {
                contenders.put("Open MPI", () -> peers.openMpi(2, "sm", arguments(ALL)));
                contenders.put("MPICH", () -> peers.mpich(2, arguments(SUMS)));
              });
      compareAndSave(report, contenders, "allreduce-shared.json");
    }
  }

  static void overTcp(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(2, 2048)) {
      Map<String, Callable<double[]>> contenders =
          new LinkedHashMap<>(Map.of("ours, TCP", ours(spark, 2, "tcp", ALL)));
      Peers.find()
          .ifPresent(
              peers -> {
                spark.sparkContext().addJar(peers.xgboost().toString());
                contenders.put("Open MPI, TCP", () -> peers.openMpi(2, "tcp", arguments(ALL)));
                contenders.put("Gloo", () -> peers.torch(2, arguments(SUMS)));
                contenders.put(
                    "XGBoost4J",
                    () ->
                        Collectives.on(Clusters.ranks(spark, 2))
                            .run((comm, unused) -> Xgboost.measure(comm, SUMS)));
              });
      compareAndSave(report, contenders, "allreduce-tcp.json");
    }
  }

  private static void compareAndSave(
      Report report, Map<String, Callable<double[]>> contenders, String file) throws Exception {
    Map<String, double[]> seconds = Timing.alternate(contenders);
    report.compare(
        ALL.stream().map(Sweep::label).toList(),
        seconds,
        contenders.keySet().toArray(String[]::new));
    Map<String, double[]> sums = new LinkedHashMap<>();
    seconds.forEach((name, all) -> sums.put(name, Arrays.copyOf(all, SUMS.size())));
    String root = System.getenv("PROJECT_ROOT");
    Path numbers =
        (root == null ? Path.of(file) : Path.of(root, "benchmarks/target", file)).toAbsolutePath();
    new ObjectMapper()
        .writeValue(
            numbers.toFile(),
            Map.of("bytes", SUMS.stream().map(Sweep::bytes).toList(), "seconds", sums));
    System.out.println("\nTo draw these numbers: python3 benchmarks/plot.py " + numbers);
  }

  static void onFour(Report report) throws Exception {
    List<Sweep> large = SUMS.stream().filter(sweep -> sweep.bytes() >= MIB).toList();
    try (SparkSession spark = Clusters.start(4, 1024)) {
      Map<String, Callable<double[]>> contenders =
          new LinkedHashMap<>(Map.of("ours", ours(spark, 4, "auto", large)));
      Peers.find()
          .ifPresent(
              peers -> contenders.put("Open MPI", () -> peers.openMpi(4, "sm", arguments(large))));
      report.compare(
          large.stream().map(sweep -> sweep.label() + ", 4 ranks").toList(),
          Timing.alternate(contenders),
          "ours",
          "Open MPI");
    }
  }

  static void algorithms(Report report) throws Exception {
    Map<String, Collective> calls =
        new TreeMap<>(
            Map.of(
                "allReduce",
                Collective.ALL_REDUCE,
                "reduceScatter",
                Collective.REDUCE_SCATTER,
                "allGather",
                Collective.ALL_GATHER,
                "allToAll",
                Collective.ALL_TO_ALL));
    try (SparkSession spark = Clusters.start(4, 1024)) {
      for (String transport : List.of("auto", "tcp")) {
        for (int ranks = 2; ranks <= 4; ranks++) {
          Collectives<Integer> gang =
              Collectives.on(Clusters.ranks(spark, ranks))
                  .ranks(ranks)
                  .option("transport", transport);
          for (Map.Entry<String, Collective> call : calls.entrySet()) {
            List<Sweep> sweeps =
                IntStream.of(48, 3 * KIB, 12 * KIB, 48 * KIB, 192 * KIB, 768 * KIB, 6 * MIB)
                    .mapToObj(
                        bytes ->
                            new Sweep(
                                call.getKey(),
                                bytes,
                                bytes < MIB ? 41 : 7,
                                bytes < 64 * KIB ? 10 : 1))
                    .toList();
            Map<String, Callable<double[]>> contenders = new LinkedHashMap<>();
            Stream.concat(
                    Stream.of(Algorithm.AUTO),
                    AlgorithmTable.entries().stream()
                        .filter(entry -> entry.collective() == call.getValue())
                        .map(AlgorithmTable.Entry::algorithm))
                .distinct()
                .forEach(
                    algorithm ->
                        contenders.put(
                            algorithm.name(),
                            () -> gang.run((comm, unused) -> forced(comm, algorithm, sweeps))));
            String where = ", " + ranks + " ranks, " + transport;
            report.compare(
                sweeps.stream().map(sweep -> sweep.label() + where).toList(),
                Timing.alternate(contenders),
                contenders.keySet().toArray(String[]::new));
          }
        }
      }
    }
  }

  private static double[] forced(Communicator comm, Algorithm algorithm, List<Sweep> sweeps) {
    return sweeps.stream()
        .mapToDouble(
            sweep -> Unchecked.call(() -> sweep.measure(comm, comm.using(algorithm), null)))
        .toArray();
  }
}
