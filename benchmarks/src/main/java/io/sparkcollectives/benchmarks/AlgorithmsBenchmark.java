package io.sparkcollectives.benchmarks;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.internal.schedule.AlgorithmTable;
import io.sparkcollectives.internal.schedule.Collective;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import org.apache.spark.sql.SparkSession;

/** Times every algorithm beside AUTO's choice, on 2 to 4 ranks. */
final class AlgorithmsBenchmark {
  private static final int KIB = 1024;
  private static final Map<String, Collective> CALLS =
      new TreeMap<>(
          Map.of(
              "allReduce", Collective.ALL_REDUCE,
              "reduceScatter", Collective.REDUCE_SCATTER,
              "allGather", Collective.ALL_GATHER,
              "allToAll", Collective.ALL_TO_ALL));

  private AlgorithmsBenchmark() {}

  static void run(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(4, 1024)) {
      for (String transport : List.of("auto", "tcp")) {
        for (int ranks = 2; ranks <= 4; ranks++) {
          Collectives<Integer> gang = Clusters.gang(spark, ranks).option("transport", transport);
          String where = ", " + ranks + " ranks, " + transport;
          for (String call : CALLS.keySet()) {
            compare(report, gang, call, false, where + ", heap");
            compare(report, gang, call, true, where + ", allocated");
          }
        }
      }
    }
  }

  private static void compare(
      Report report, Collectives<Integer> gang, String call, boolean allocated, String where)
      throws Exception {
    List<CollectiveCase> cases = new ArrayList<>();
    for (int bytes :
        new int[] {48, 3 * KIB, 12 * KIB, 48 * KIB, 192 * KIB, 768 * KIB, 6144 * KIB}) {
      int samples = bytes < 1024 * KIB ? 41 : 7;
      cases.add(new CollectiveCase(call, bytes, samples, bytes < 64 * KIB ? 10 : 1));
    }
    List<Algorithm> algorithms = new ArrayList<>(List.of(Algorithm.AUTO));
    AlgorithmTable.entries().stream()
        .filter(entry -> entry.collective() == CALLS.get(call))
        .forEach(entry -> algorithms.add(entry.algorithm()));
    Map<String, Callable<double[]>> contenders = new LinkedHashMap<>();
    for (Algorithm algorithm : algorithms) {
      Collectives.RunFunction<Integer, double[]> body =
          (comm, unused) ->
              CollectiveCase.measureAll(cases, comm, comm.using(algorithm), allocated);
      contenders.put(algorithm.name(), () -> gang.run(body));
    }
    List<String> labels = cases.stream().map(each -> each.label() + where).toList();
    report.compare(labels, Turns.take(7, contenders), contenders.keySet().toArray(String[]::new));
  }
}
