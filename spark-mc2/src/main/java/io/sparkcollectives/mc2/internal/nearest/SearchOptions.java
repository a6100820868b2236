package io.sparkcollectives.mc2.internal.nearest;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Metric;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;
import org.jspecify.annotations.Nullable;

/**
 * The checked arguments that all searches have.
 *
 * @param threshold null if any score is kept
 */
public record SearchOptions(
    Metric metric,
    @Nullable Double threshold,
    List<String> on,
    String scoreCol,
    GangRequest request)
    implements Serializable {
  public static final SearchOptions DEFAULT =
      new SearchOptions(Metric.L2, null, List.of(), "score", GangRequest.DEFAULT);

  public SearchOptions {
    Checks.present(metric, "metric");
    require(
        threshold == null || Double.isFinite(threshold),
        "threshold is %s; expected a finite number.",
        threshold);
    on.forEach(name -> Checks.present(name, "on"));
    on = List.copyOf(on);
    require(!Checks.present(scoreCol, "scoreCol").isEmpty(), "scoreCol is empty; expected a name.");
  }

  static SearchOptions of(Extension.Arguments given) {
    return new SearchOptions(
        given.choice("metric", List.of(Metric.values())).orElse(DEFAULT.metric),
        given.decimal("threshold").orElse(null),
        given.texts("on"),
        given.text("score_col").orElse(DEFAULT.scoreCol),
        given.request());
  }

  public SearchOptions withMetric(Metric given) {
    return new SearchOptions(given, threshold, on, scoreCol, request);
  }

  public SearchOptions withThreshold(double given) {
    return new SearchOptions(metric, given, on, scoreCol, request);
  }

  public SearchOptions withKey(String... columns) {
    return new SearchOptions(
        metric, threshold, Arrays.asList(Checks.present(columns, "on")), scoreCol, request);
  }

  public SearchOptions withScoreCol(String given) {
    return new SearchOptions(metric, threshold, on, given, request);
  }

  public SearchOptions withRequest(UnaryOperator<GangRequest> change) {
    return new SearchOptions(metric, threshold, on, scoreCol, change.apply(request));
  }

  SearchSpec spec(int k, Conditions.IdType ids, String queryColumn, String itemColumn) {
    require(
        threshold != null || k != SearchSpec.UNLIMITED,
        "There is neither a k nor a threshold, so every pair would match; expected one of them.");
    require(
        metric != Metric.L2 || threshold == null || threshold >= 0,
        "threshold is %s; expected a distance of 0 or more.",
        threshold);
    return new SearchSpec(
        metric,
        k,
        new Conditions(threshold, on.size(), ids, Conditions.PairOrder.ANY),
        queryColumn,
        itemColumn);
  }

  StructField scoreField() {
    return DataTypes.createStructField(scoreCol, DataTypes.DoubleType, false);
  }
}
