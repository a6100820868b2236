package io.sparkcollectives.benchmarks;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.distributed.Collectives;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;

/** Times the collectives in real executors, with one rank in each, beside other libraries. */
final class CollectivesBenchmark {
  private static final int KIB = 1024;
  private static final int MIB = KIB * KIB;
  private static final int TURNS = 5;
  private static final String HEAP = "ours, heap";
  private static final String ALLOCATED = "ours, allocated";
  private static final List<CollectiveCase> ALL_REDUCES =
      allReduces(8, 4 * KIB, 64 * KIB, 256 * KIB, MIB, 4 * MIB, 16 * MIB, 128 * MIB);
  private static final List<CollectiveCase> ALL =
      Stream.concat(
              ALL_REDUCES.stream(),
              Stream.of("reduceScatter", "allGather", "allToAll")
                  .map(call -> CollectiveCase.of(call, 16 * MIB)))
          .toList();

  private CollectivesBenchmark() {}

  private static List<CollectiveCase> allReduces(int... sizes) {
    return IntStream.of(sizes).mapToObj(bytes -> CollectiveCase.of("allReduce", bytes)).toList();
  }

  private static List<String> arguments(List<CollectiveCase> cases) {
    return cases.stream().map(CollectiveCase::argument).toList();
  }

  private static double[] ours(
      Collectives<Integer> gang, List<CollectiveCase> cases, boolean allocated) {
    return gang.run(
        (comm, unused) -> {
          CollectiveCase.warmUp(comm, CollectiveCase.TYPICAL, allocated);
          return CollectiveCase.measureAll(cases, comm, comm, allocated);
        });
  }

  static void onOneHost(Report report) throws Exception {
    Turns turns = besideMpi(2, "auto", ALL, TURNS);
    compare(report, turns, ALL, 64 * KIB);
    save(turns, "allreduce-shared.json");
  }

  static void overTcp(Report report) throws Exception {
    Turns turns = besideMpi(2, "tcp", ALL, TURNS);
    compare(report, turns, ALL, 8);
    save(turns, "allreduce-tcp.json");
  }

  /** The sizes of usual gradients, none of them a power of two. */
  static void gradients(Report report) throws Exception {
    List<CollectiveCase> cases =
        allReduces(
            200_000, 300_004, 450_000, 700_004, 1_000_000, 1_500_004, 2_200_000, 3_400_004,
            5_200_000, 8_000_004);
    for (String transport : List.of("tcp", "auto")) {
      System.out.println(transport.equals("tcp") ? "\nOver TCP:" : "\nIn shared memory:");
      compare(report, besideMpi(2, transport, cases, 11), cases, cases.get(0).bytes());
    }
  }

  static void crowded(Report report) throws Exception {
    List<CollectiveCase> large = allReduces(MIB, 16 * MIB, 128 * MIB);
    compare(report, besideMpi(4, "auto", large, TURNS), large, MIB);
  }

  /** Ours takes turns with Open MPI, and for two ranks on shared memory with MPICH too. */
  private static Turns besideMpi(int ranks, String transport, List<CollectiveCase> cases, int turns)
      throws Exception {
    try (SparkSession spark = Clusters.start(ranks, 4096 / ranks)) {
      Collectives<Integer> gang = Clusters.gang(spark, ranks).option("transport", transport);
      Map<String, Callable<double[]>> contenders = new LinkedHashMap<>();
      contenders.put(HEAP, () -> ours(gang, cases, false));
      contenders.put(ALLOCATED, () -> ours(gang, cases, true));
      boolean tcp = transport.equals("tcp");
      Peers peers = Peers.find().orElse(null);
      if (peers != null) {
        contenders.put(
            "Open MPI", () -> peers.openMpi(ranks, tcp ? "tcp" : "sm", arguments(cases)));
        if (ranks == 2 && !tcp) {
          contenders.put("MPICH", () -> peers.mpich(ranks, arguments(cases)));
        }
      }
      return Turns.take(turns, contenders);
    }
  }

  /** Gloo and XGBoost4J are so much slower on small messages that a few samples suffice. */
  static void libraries(Report report) throws Exception {
    List<CollectiveCase> cases =
        IntStream.of(8, 64 * KIB, MIB, 16 * MIB)
            .mapToObj(bytes -> new CollectiveCase("allReduce", bytes, bytes > MIB ? 5 : 21, 1))
            .toList();
    try (SparkSession spark = Clusters.start(2, 2048)) {
      Collectives<Integer> gang = Clusters.gang(spark, 2);
      Map<String, Callable<double[]>> contenders = new LinkedHashMap<>();
      contenders.put(HEAP, () -> ours(gang.option("transport", "tcp"), cases, false));
      Peers peers = Peers.find().orElse(null);
      if (peers != null) {
        spark.sparkContext().addJar(peers.xgboost().toString());
        contenders.put("Gloo", () -> gloo(peers, cases));
        contenders.put(
            "XGBoost4J", () -> gang.run((comm, unused) -> XgboostPeer.measure(comm, cases)));
      }
      List<String> labels = cases.stream().map(CollectiveCase::label).toList();
      report.compare(labels, Turns.take(TURNS, contenders), HEAP, "Gloo", "XGBoost4J");
    }
  }

  private static double[] gloo(Peers peers, List<CollectiveCase> cases) throws IOException {
    double[] seconds = new double[cases.size()];
    try (TorchPeer torch = peers.torch(2)) {
      for (int i = 0; i < seconds.length; i++) {
        seconds[i] = torch.seconds(cases.get(i).argument())[0];
      }
    }
    return seconds;
  }

  /**
   * Every run has new executors, and measures in their second gang. Its ranks are placed anew, and
   * its start makes the JIT discard code that was compiled for the first.
   */
  static void small(Report report) throws Exception {
    var cases = List.of(CollectiveCase.of("allReduce", 8), CollectiveCase.of("async allReduce", 8));
    for (int run = 1; run <= TURNS; run++) {
      try (SparkSession spark = Clusters.start(2, 1024)) {
        Collectives<Integer> gang = Clusters.gang(spark, 2);
        gang.run((comm, unused) -> beforeAndAfterWarmUp(comm, cases));
        double[] times = gang.run((comm, unused) -> beforeAndAfterWarmUp(comm, cases));
        String head = "run | allReduce, 8 B | async(), joined at once | the gang's first calls";
        report.row(head, run, Report.time(times[0]), Report.time(times[1]), Report.time(times[2]));
      }
    }
  }

  private static double[] beforeAndAfterWarmUp(Communicator comm, List<CollectiveCase> cases)
      throws Exception {
    double first = cases.get(0).measure(comm);
    CollectiveCase.warmUp(comm, cases, false);
    double[] warm = CollectiveCase.measureAll(cases, comm, comm, false);
    return new double[] {warm[0], warm[1], first};
  }

  /** Prints each case, and then the mean ratio over the allReduces from {@code from} bytes on. */
  private static void compare(Report report, Turns turns, List<CollectiveCase> cases, int from) {
    Set<String> names = turns.seconds().keySet();
    String columns = "work | " + String.join(" | ", names);
    List<Integer> averaged = new ArrayList<>();
    for (int i = 0; i < cases.size(); i++) {
      List<String> cells = new ArrayList<>(List.of(cases.get(i).label()));
      for (String name : names) {
        cells.add(Report.time(turns.median(name, i)) + ratios(turns, name, List.of(i)));
      }
      report.row(columns, cells.toArray());
      if (cases.get(i).call().equals("allReduce") && cases.get(i).bytes() >= from) {
        averaged.add(i);
      }
    }
    Stream<String> label = Stream.of("allReduce from " + Report.size(from) + ", geometric mean");
    Stream<String> means = names.stream().map(name -> ratios(turns, name, averaged).strip());
    report.row(columns, Stream.concat(label, means).toArray());
  }

  /** For our columns, the median and range of the fastest peer's time divided by ours. */
  private static String ratios(Turns turns, String name, List<Integer> cases) {
    List<String> peers = new ArrayList<>(turns.seconds().keySet());
    peers.removeAll(List.of(HEAP, ALLOCATED));
    if (peers.isEmpty() || peers.contains(name)) {
      return "";
    }
    double[] ratios = turns.ratios(name, cases, peers);
    return " (" + Samples.withRange(Timing.median(ratios), ratios) + ")";
  }

  /** Writes the allReduce times as JSON, for plot.py. */
  private static void save(Turns turns, String file) throws Exception {
    Map<String, List<Double>> medians = new LinkedHashMap<>();
    for (String name : turns.seconds().keySet()) {
      var cases = IntStream.range(0, ALL_REDUCES.size());
      medians.put(name, cases.mapToObj(i -> turns.median(name, i)).toList());
    }
    String root = System.getenv("PROJECT_ROOT");
    Path numbers =
        (root == null ? Path.of(file) : Path.of(root, "benchmarks/target", file)).toAbsolutePath();
    List<Integer> sizes = ALL_REDUCES.stream().map(CollectiveCase::bytes).toList();
    new ObjectMapper().writeValue(numbers.toFile(), Map.of("bytes", sizes, "seconds", medians));
    System.out.println("\nTo draw these numbers: python3 benchmarks/plot.py " + numbers);
  }
}
