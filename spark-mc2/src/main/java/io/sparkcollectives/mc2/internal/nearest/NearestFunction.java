package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.internal.spark.plan.Arguments;
import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.TableFunction;
import io.sparkcollectives.mc2.Metric;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSessionExtensions;

/** The table function, with the keywords of the Python package. */
public final class NearestFunction implements Extension {
  @Override
  public List<TableFunction> functions() {
    return List.of(
        new TableFunction(
            "nearest",
            List.of("queries", "items"),
            List.of("k", "metric", "query_col", "item_col", "score_col", "ranks", "options"),
            NearestFunction::call));
  }

  private static Dataset<Row> call(Arguments given) {
    NearestCall usual = NearestCall.DEFAULT;
    return new NearestCall(
            given.number("k").orElse(usual.k()),
            given.choice("metric", List.of(Metric.values())).orElse(usual.metric()),
            given.text("query_col").orElse(usual.queryCol()),
            given.text("item_col").orElse(usual.itemCol()),
            given.text("score_col").orElse(usual.scoreCol()),
            given.request())
        .transform(given.table("queries"), given.table("items"));
  }

  @Override
  public void inject(SparkSessionExtensions extensions) {
    extensions.injectPostHocResolutionRule(session -> new NearestJoinRule(session));
  }
}
