package io.sparkcollectives.mc2.internal.nearest;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Metric;
import io.sparkcollectives.mc2.internal.frame.InputRows;
import java.io.Serializable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;

/** The checked arguments of {@code Mc2.nearest}. */
public record NearestCall(
    int k, Metric metric, String queryCol, String itemCol, String scoreCol, GangRequest request)
    implements Serializable {
  /** Spark's own join has the same limit. */
  static final int MAX_K = 100_000;

  public static final NearestCall DEFAULT =
      new NearestCall(10, Metric.L2, "q", "v", "score", GangRequest.DEFAULT);

  public NearestCall {
    require(1 <= k && k <= MAX_K, "k is %d; expected 1 to %,d.", k, MAX_K);
    Checks.present(metric, "metric");
    Checks.present(queryCol, "queryCol");
    Checks.present(itemCol, "itemCol");
    require(!Checks.present(scoreCol, "scoreCol").isEmpty(), "scoreCol is empty; expected a name.");
  }

  public NearestCall withK(int given) {
    return new NearestCall(given, metric, queryCol, itemCol, scoreCol, request);
  }

  public NearestCall withMetric(Metric given) {
    return new NearestCall(k, given, queryCol, itemCol, scoreCol, request);
  }

  public NearestCall withColumns(String query, String item, String score) {
    return new NearestCall(k, metric, query, item, score, request);
  }

  public NearestCall withRequest(GangRequest given) {
    return new NearestCall(k, metric, queryCol, itemCol, scoreCol, given);
  }

  public Dataset<Row> transform(Dataset<Row> queries, Dataset<Row> items) {
    request.check(queries.sparkSession());
    require(
        !items.isStreaming(), "items is a stream; expected a DataFrame that can be read whole.");
    SearchSpec spec = new SearchSpec(metric, k, "queries." + queryCol, "items." + itemCol);
    NearestPlan plan = NearestPlan.of(spec, JoinMode.STRICT, request, queries.isStreaming());
    plan.choice().checkPlan(queries, 0);
    InputRows left = InputRows.of(queries, "scoreCol", scoreCol).with("queryCol", queryCol);
    InputRows right = InputRows.of(items, "scoreCol", scoreCol).with("itemCol", itemCol);
    VectorColumn.of(spec.queryColumn(), left.typeOf(0));
    VectorColumn.of(spec.itemColumn(), right.typeOf(0));
    StructField score = DataTypes.createStructField(scoreCol, DataTypes.DoubleType, false);
    return plan.operator()
        .join(left.data(), left.ordinals().get(0), right.data(), right.ordinals().get(0), score)
        .drop(left.added().toArray(String[]::new))
        .drop(right.added().toArray(String[]::new));
  }
}
