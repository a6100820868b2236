package io.sparkcollectives.mc2.internal.nearest;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.frame.InputRows;
import java.io.Serializable;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.jspecify.annotations.Nullable;

/**
 * The checked arguments of {@code Mc2.nearest}.
 *
 * @param k {@link SearchSpec#UNLIMITED} for all items within the threshold
 * @param excludeCol null for no exclusions
 * @param suffixes none, or the queries' and the items'
 */
public record NearestCall(
    int k,
    String queryCol,
    String itemCol,
    String idCol,
    @Nullable String excludeCol,
    List<String> suffixes,
    SearchOptions options)
    implements Serializable {
  /** Spark's own join has the same limit. */
  static final int MAX_K = 100_000;

  public static final NearestCall DEFAULT =
      new NearestCall(10, "q", "v", "id", null, List.of(), SearchOptions.DEFAULT);

  public NearestCall {
    Checks.present(queryCol, "queryCol");
    Checks.present(itemCol, "itemCol");
    Checks.present(idCol, "idCol");
    require(
        suffixes.isEmpty()
            || (suffixes.size() == 2 && !suffixes.get(0).equalsIgnoreCase(suffixes.get(1))),
        "suffixes is %s; expected two different strings.",
        suffixes);
  }

  public static int checkK(int k) {
    require(1 <= k && k <= MAX_K, "k is %d; expected 1 to %,d.", k, MAX_K);
    return k;
  }

  public NearestCall withK(int given) {
    return new NearestCall(given, queryCol, itemCol, idCol, excludeCol, suffixes, options);
  }

  public NearestCall withVectors(String query, String item) {
    return new NearestCall(k, query, item, idCol, excludeCol, suffixes, options);
  }

  public NearestCall withExclusions(String id, @Nullable String exclude) {
    return new NearestCall(k, queryCol, itemCol, id, exclude, suffixes, options);
  }

  public NearestCall withSuffixes(List<String> given) {
    return new NearestCall(k, queryCol, itemCol, idCol, excludeCol, given, options);
  }

  public NearestCall withOptions(SearchOptions given) {
    return new NearestCall(k, queryCol, itemCol, idCol, excludeCol, suffixes, given);
  }

  public Dataset<Row> transform(Dataset<Row> queries, Dataset<Row> items) {
    options.request().check(queries.sparkSession());
    require(
        !items.isStreaming(), "items is a stream; expected a DataFrame that can be read whole.");
    ConditionColumns.Sides sides =
        ConditionColumns.add(
            InputRows.of(queries, "scoreCol", options.scoreCol()).with("queryCol", queryCol),
            InputRows.of(items, "scoreCol", options.scoreCol()).with("itemCol", itemCol),
            options.on(),
            idCol,
            excludeCol);
    SearchSpec spec = options.spec(k, sides.ids(), "queries." + queryCol, "items." + itemCol);
    NearestPlan plan =
        NearestPlan.of(
            "Mc2.nearest", spec, JoinMode.STRICT, options.request(), queries.isStreaming());
    plan.choice().checkPlan(queries, 0);
    InputRows left = sides.queries();
    InputRows right = sides.items();
    VectorColumn.of(spec.queryColumn(), left.typeOf(0));
    VectorColumn.of(spec.itemColumn(), right.typeOf(0));
    // As in a join by the names of columns, a key is in the result once.
    for (String key : options.on()) {
      int ordinal = Frames.ordinalOf(items, items.col(key));
      right = ordinal < 0 ? right : right.hiding(items.columns()[ordinal]);
    }
    if (!suffixes.isEmpty()) {
      for (String name : sharedNames(left.data(), right.data())) {
        left = left.over(suffixed(left.data(), right.data(), name, suffixes.get(0)));
        right = right.over(suffixed(right.data(), left.data(), name, suffixes.get(1)));
      }
    }
    return plan.operator()
        .join(
            left.data(),
            left.ordinals(),
            right.data(),
            right.ordinals(),
            options.scoreField(),
            spec.conditions().equals(Conditions.NONE))
        .drop(left.added().toArray(String[]::new))
        .drop(right.added().toArray(String[]::new));
  }

  private static boolean has(Dataset<Row> table, String name) {
    return Stream.of(table.columns()).anyMatch(column -> InputRows.isSameName(table, column, name));
  }

  private static List<String> sharedNames(Dataset<Row> left, Dataset<Row> right) {
    return Stream.of(left.columns()).filter(name -> has(right, name)).toList();
  }

  private Dataset<Row> suffixed(
      Dataset<Row> table, Dataset<Row> other, String name, String suffix) {
    String renamed = name + suffix;
    require(
        suffix.isEmpty()
            || !(has(table, renamed)
                || has(other, renamed)
                || InputRows.isSameName(table, renamed, options.scoreCol())),
        "suffixes would rename '%s' to '%s', which the result has already; expected others.",
        name,
        renamed);
    return table.withColumnRenamed(name, renamed);
  }
}
