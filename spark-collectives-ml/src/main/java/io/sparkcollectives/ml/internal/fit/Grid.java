package io.sparkcollectives.ml.internal.fit;

import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.ml.internal.rows.Input;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.ml.internal.solve.Solver;
import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataTypes;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Fits estimators. Those that read the same columns share one gang, and one reading of the rows.
 */
public final class Grid {
  private static final Logger LOG = LoggerFactory.getLogger("io.sparkcollectives.ml");

  private record Shared(Input input, int ranks) {}

  private Grid() {}

  /** One of our five estimators, which must not be one that is left to MLlib. */
  @SuppressWarnings("unchecked")
  public static <M extends Model<M>> M fit(Estimator<M> estimator, Dataset<?> data) {
    return (M) fit(List.of(estimator), data).get(0);
  }

  /** The models of any of our estimators, in their order. */
  public static List<Model<?>> fit(List<? extends Estimator<?>> estimators, Dataset<?> data) {
    Checks.present(data, "dataset");
    Model<?>[] models = new Model<?>[estimators.size()];
    Dataset<?>[] asVectors = new Dataset<?>[models.length];
    Map<Shared, Map<Integer, Fit>> gangs = new LinkedHashMap<>();
    for (int i = 0; i < models.length; i++) {
      Estimator<?> estimator = estimators.get(i);
      if (uncovered(estimator).isPresent()) {
        models[i] = estimator.fit(data);
      } else {
        asVectors[i] = ArrayFeatures.asVectors(estimator, data);
        Fit fit = fitOf(estimator, data);
        gangs
            .computeIfAbsent(
                new Shared(fit.input(), Stock.ranksOf(estimator)), unused -> new LinkedHashMap<>())
            .put(i, fit);
      }
    }
    gangs.forEach(
        (shared, fits) -> {
          String label =
              estimators.get(fits.keySet().iterator().next()).getClass().getSimpleName() + ".fit";
          Serializable[] results =
              run(
                  label,
                  data,
                  shared,
                  fits.values().stream().map(Fit::solver).toArray(Solver[]::new));
          int next = 0;
          for (Map.Entry<Integer, Fit> each : fits.entrySet()) {
            models[each.getKey()] =
                each.getValue().model().apply(results[next++], asVectors[each.getKey()]);
          }
        });
    return List.of(models);
  }

  /** Whether MLlib must do this fit itself. If so it logs why. */
  public static boolean leavesToMllib(Estimator<?> estimator) {
    Optional<String> reason = uncovered(estimator);
    reason.ifPresent(
        what ->
            LOG.warn(
                "{} has {}, so MLlib's own solver trains it, at MLlib's speed.",
                estimator.uid(),
                what));
    return reason.isPresent();
  }

  private static Optional<String> uncovered(Estimator<?> estimator) {
    if (estimator instanceof LogisticRegression logistic
        && Stream.of(
                logistic.lowerBoundsOnCoefficients(),
                logistic.upperBoundsOnCoefficients(),
                logistic.lowerBoundsOnIntercepts(),
                logistic.upperBoundsOnIntercepts())
            .anyMatch(logistic::isSet)) {
      return Optional.of("bounds");
    }
    return estimator instanceof LinearRegression linear
            && !linear.getLoss().equalsIgnoreCase("squaredError")
        ? Optional.of("the loss " + linear.getLoss())
        : Optional.empty();
  }

  private static Fit fitOf(Estimator<?> estimator, Dataset<?> data) {
    if (estimator instanceof LogisticRegression logistic) {
      return ClassifierFits.of(logistic, data);
    } else if (estimator instanceof LinearSVC svc) {
      return ClassifierFits.of(svc, data);
    } else if (estimator instanceof LinearRegression linear) {
      return RegressionFit.of(linear, data);
    } else if (estimator instanceof KMeans kMeans) {
      return UnsupervisedFits.of(kMeans, data);
    }
    return UnsupervisedFits.of((PCA) estimator, data);
  }

  private static Serializable[] run(
      String label, Dataset<?> data, Shared shared, Solver[] solvers) {
    Input input = shared.input();
    GangRequest request =
        shared.ranks() == 0 ? GangRequest.DEFAULT : GangRequest.DEFAULT.withRanks(shared.ranks());
    Dataset<Row> columns =
        data.select(
            data.col(input.features().name()),
            number(data, input.label(), 0),
            number(data, input.weight(), 1));
    return GangJob.on(columns)
        .named(label)
        .requested(request)
        .loggingTo(line -> LOG.info("{}: {}", label, line.replaceFirst("^\\[rank 0] ", "")))
        .place(Placement.even(columns.schema()))
        .run(
            (comm, all) -> {
              try (Rows rows = new Rows(comm, all.iterator(), input)) {
                return Stream.of(solvers)
                    .map(solver -> solver.solve(rows))
                    .toArray(Serializable[]::new);
              }
            });
  }

  private static Column number(Dataset<?> data, String name, double otherwise) {
    return name.isEmpty() ? functions.lit(otherwise) : data.col(name).cast(DataTypes.DoubleType);
  }
}
