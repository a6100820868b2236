package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import io.sparkcollectives.internal.spark.plan.Extension.TableFunction;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSessionExtensions;
import org.jspecify.annotations.Nullable;

/** Registers the table functions of the searches, and the rule for Spark's own join. */
public final class NearestExtension implements Extension {
  @Override
  public List<TableFunction> functions() {
    List<String> nearest =
        List.of(
            "k",
            "metric",
            "query_col",
            "item_col",
            "score_col",
            "ranks",
            "options",
            "threshold",
            "on",
            "id_col",
            "exclude_col",
            "suffixes");
    List<String> pairs =
        List.of("id_col", "metric", "threshold", "on", "score_col", "ranks", "options");
    List<String> recommend =
        List.of("k", "exclude", "users", "items", "user_col", "item_col", "ranks", "options");
    return List.of(
        new TableFunction(
            "nearest", List.of("queries", "items"), nearest, NearestExtension::nearest),
        new TableFunction(
            "similar_pairs", List.of("df", "column"), pairs, NearestExtension::similarPairs),
        new TableFunction(
            "recommend",
            List.of("user_factors", "item_factors"),
            recommend,
            NearestExtension::recommend));
  }

  private static Dataset<Row> nearest(Arguments given) {
    NearestCall defaults = NearestCall.DEFAULT;
    // Beside a threshold, a k that is given as null stands for no limit.
    int withoutK =
        given.values().containsKey("k") && given.decimal("threshold").isPresent()
            ? SearchSpec.UNLIMITED
            : defaults.k();
    return new NearestCall(
            given.number("k").map(NearestCall::checkK).orElse(withoutK),
            given.text("query_col").orElse(defaults.queryCol()),
            given.text("item_col").orElse(defaults.itemCol()),
            given.text("id_col").orElse(defaults.idCol()),
            given.text("exclude_col").orElse(null),
            given.texts("suffixes"),
            SearchOptions.of(given))
        .transform(given.table("queries"), given.table("items"));
  }

  private static Dataset<Row> similarPairs(Arguments given) {
    return new SimilarPairsCall(
            given.text("column").orElseThrow(),
            given.text("id_col").orElse("id"),
            SearchOptions.of(given))
        .transform(given.table("df"));
  }

  private static Dataset<Row> recommend(Arguments given) {
    return new RecommendCall(
            given.number("k").orElse(NearestCall.DEFAULT.k()),
            given.text("user_col").orElse("user"),
            given.text("item_col").orElse("item"),
            tableOrNull(given, "exclude"),
            tableOrNull(given, "users"),
            tableOrNull(given, "items"),
            given.request())
        .run(given.table("user_factors"), given.table("item_factors"));
  }

  private static @Nullable Dataset<Row> tableOrNull(Arguments given, String name) {
    return given.values().get(name) == null ? null : given.table(name);
  }

  @Override
  public void inject(SparkSessionExtensions extensions) {
    extensions.injectPostHocResolutionRule(session -> new NearestJoinRule(session));
  }
}
