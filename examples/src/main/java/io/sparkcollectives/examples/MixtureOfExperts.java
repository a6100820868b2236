package io.sparkcollectives.examples;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.GroupedMatMulAllReduce;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.util.Comparator;
import java.util.List;
import java.util.TreeSet;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;

/** A Mixtral block and a linear head. Maps rows (id, x) to their logits, in the order of id. */
record MixtureOfExperts(SparkSession spark, String checkpoint) {

  List<double[]> inOneCall(Dataset<Row> digits) {
    return head(
        Mc2.moe(checkpoint, "moe")
            .mesh(2, 2)
            .transform(digits)
            .selectExpr("id", "0 AS group", "y AS x"));
  }

  /** Computes what {@link #inOneCall} does, with fused matmuls and Spark SQL between them. */
  List<double[]> byHand(Dataset<Row> digits) {
    // Each row goes to its two best experts, with a softmax over their scores.
    Dataset<Row> routed =
        dense("moe.gate.weight")
            .inputCol("x")
            .outputCol("scores")
            .transform(digits.selectExpr("id", "x", "0 AS group"))
            .selectExpr(
                "id",
                "x",
                "slice(array_sort(transform(scores, (s, e) -> struct(-s AS cost, e))), 1, 2) AS best")
            .selectExpr(
                "id",
                "x",
                "inline(transform(best, b -> struct(b.e AS group, 1 / (exp(b.cost - best[0].cost) + exp(b.cost - best[1].cost)) AS share)))");

    Dataset<Row> gated =
        dense("moe.experts.{group}.w1.weight").inputCol("x").outputCol("gate").transform(routed);
    Dataset<Row> hidden =
        dense("moe.experts.{group}.w3.weight")
            .inputCol("x")
            .outputCol("up")
            .transform(gated)
            .selectExpr(
                "id",
                "group",
                "share",
                "zip_with(gate, up, (g, u) -> float(g / (1 + exp(-g)) * u)) AS hidden");

    Dataset<Row> mixed =
        Mc2.batchMatMulReduceScatterAllToAll(weights("moe.experts.{group}.w2.weight"))
            .mesh(2, 2)
            .inputCol("hidden")
            .outputCol("y")
            .transform(hidden)
            .groupBy("id")
            .agg(functions.expr("collect_list(transform(y, v -> share * v)) AS parts"))
            .selectExpr(
                "id", "0 AS group", "zip_with(parts[0], parts[1], (a, b) -> float(a + b)) AS x");

    return head(mixed);
  }

  private List<double[]> head(Dataset<Row> mixed) {
    return dense("head.weight")
        .bias(weights("head.bias"))
        .inputCol("x")
        .outputCol("logits")
        .transform(mixed)
        .select("id", "logits")
        .collectAsList()
        .stream()
        .sorted(Comparator.comparingInt(row -> row.getInt(0)))
        .map(row -> row.<Float>getList(1).stream().mapToDouble(Float::doubleValue).toArray())
        .toList();
  }

  /**
   * Forces SPLIT, because weights this small would be replicated and no fused operator would run.
   */
  private Mc2.Grouped dense(String pattern) {
    return Mc2.groupedMatMul(weights(pattern)).layout(Layout.SPLIT).ranks(Digits.RANKS);
  }

  private Dataset<Row> weights(String pattern) {
    return Mc2.readWeights(spark, checkpoint, pattern);
  }

  /** Names the matmul library of the executors, which may differ from the driver's. */
  static String engine(SparkSession spark) {
    return Collectives.on(spark.range(0, Digits.RANKS, 1, Digits.RANKS))
        .ranks(Digits.RANKS)
        .run(
            (comm, unused) -> {
              try (var op =
                  GroupedMatMulAllReduce.on(comm)
                      .weights(List.of(Tensor.of(new float[1], 1, 1)))
                      .prepare()) {
                return String.join(", ", new TreeSet<>(comm.allGatherObjects(op.engine())));
              }
            });
  }
}
