package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import io.sparkcollectives.internal.spark.plan.Extension.TableFunction;
import io.sparkcollectives.mc2.Metric;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSessionExtensions;

/** Registers the table function {@code nearest}, and the rule for Spark's own join. */
public final class NearestExtension implements Extension {
  @Override
  public List<TableFunction> functions() {
    return List.of(
        new TableFunction(
            "nearest",
            List.of("queries", "items"),
            List.of("k", "metric", "query_col", "item_col", "score_col", "ranks", "options"),
            NearestExtension::call));
  }

  private static Dataset<Row> call(Arguments given) {
    NearestCall defaults = NearestCall.DEFAULT;
    return new NearestCall(
            given.number("k").orElse(defaults.k()),
            given.choice("metric", List.of(Metric.values())).orElse(defaults.metric()),
            given.text("query_col").orElse(defaults.queryCol()),
            given.text("item_col").orElse(defaults.itemCol()),
            given.text("score_col").orElse(defaults.scoreCol()),
            given.request())
        .transform(given.table("queries"), given.table("items"));
  }

  @Override
  public void inject(SparkSessionExtensions extensions) {
    extensions.injectPostHocResolutionRule(session -> new NearestJoinRule(session));
  }
}
