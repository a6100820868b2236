package io.sparkcollectives.benchmarks;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.internal.util.Unchecked;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.spark.sql.SparkSession;

/** Times the fused operators beside PyTorch with Gloo: K = N = 2,048, and a thread a rank. */
final class FusedBenchmark {
  private FusedBenchmark() {}

  static void run(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(4, 1536)) {
      compare(report, spark, "grouped", 2);
      compare(report, spark, "batched", 4);
    }
  }

  private static void compare(Report report, SparkSession spark, String operator, int ranks)
      throws Exception {
    List<FusedCase> cases = new ArrayList<>();
    for (ElementType type : List.of(ElementType.FLOAT32, ElementType.BFLOAT16)) {
      cases.add(new FusedCase(operator, type, 4, 16, FusedCase.WIDTH, 41));
      cases.add(new FusedCase(operator, type, 4, 1024, FusedCase.WIDTH, 3));
    }
    Collectives.RunFunction<Integer, double[]> measureAll =
        (comm, unused) ->
            cases.stream().mapToDouble(each -> Unchecked.call(() -> each.measure(comm))).toArray();
    Map<String, Callable<double[]>> contenders = new LinkedHashMap<>();
    contenders.put("ours", () -> Clusters.gang(spark, ranks).run(measureAll));
    List<String> arguments = cases.stream().map(FusedCase::argument).toList();
    Peers.find().ifPresent(peers -> contenders.put("PyTorch", () -> peers.torch(ranks, arguments)));
    List<String> labels = cases.stream().map(FusedCase::label).toList();
    report.compare(labels, Turns.take(5, contenders), "ours", "PyTorch");
  }
}
