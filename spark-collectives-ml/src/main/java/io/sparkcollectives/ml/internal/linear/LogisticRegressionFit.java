package io.sparkcollectives.ml.internal.linear;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ml.internal.fit.GangEstimator.FitPlan;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.mllib.LinearModel;
import io.sparkcollectives.ml.internal.mllib.MllibLinearModels;
import io.sparkcollectives.ml.internal.mllib.MllibLinearModels.LogisticResult;
import io.sparkcollectives.ml.internal.mllib.MllibMetadata;
import io.sparkcollectives.ml.internal.rows.ClassLabels;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.ml.internal.rows.TrainingColumns;
import java.util.Arrays;
import java.util.Locale;
import java.util.stream.IntStream;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.sql.Dataset;

/**
 * Plans a fit of binomial or multinomial logistic regression.
 *
 * @param family "auto", "binomial" or "multinomial"
 * @param declaredClasses the number of classes in the label's metadata, or 0
 * @param thresholds the length of the param {@code thresholds}, or 0 if it is not set
 */
public record LogisticRegressionFit(
    LinearParams params, String family, int declaredClasses, int thresholds)
    implements Trainer.Factory<LogisticResult> {

  public static FitPlan<?, LogisticRegressionModel> plan(
      LogisticRegression estimator, Dataset<?> data) {
    return new FitPlan<>(
        TrainingColumns.labelled(estimator, data, ClassLabels.MULTICLASS),
        new LogisticRegressionFit(
            LinearParams.of(estimator, estimator.getElasticNetParam()),
            estimator.getFamily().toLowerCase(Locale.ROOT),
            MllibMetadata.declaredClasses(data, estimator.getLabelCol()),
            estimator.isDefined(estimator.thresholds()) ? estimator.getThresholds().length : 0),
        (result, vectors) -> MllibLinearModels.logistic(estimator, result, vectors));
  }

  @Override
  public Trainer<?, LogisticResult> create(Rows rows) {
    double[] weights = ClassLabels.weights(rows, declaredClasses);
    int classes = weights.length;
    require(
        classes <= 2 || !family.equals("binomial"),
        "family is binomial, but the label column '%s' has %d classes; expected 1 or 2.",
        rows.columns().label(),
        classes);
    ClassLabels.checkThresholds(rows, thresholds, classes);
    boolean multinomial = classes > 2 || family.equals("multinomial");
    int[] present = IntStream.range(0, classes).filter(c -> weights[c] > 0).toArray();
    if (params.fitIntercept() && present.length == 1) {
      rows.log(
          "All rows have the same label, so the coefficients are 0 and the intercept is infinite.");
      double[] certain = new double[multinomial ? classes : 1];
      certain[multinomial ? present[0] : 0] =
          multinomial || present[0] == 1 ? Double.POSITIVE_INFINITY : Double.NEGATIVE_INFINITY;
      return new Trainer.Direct<>(
          () -> new LogisticResult(LinearModel.constant(rows, certain), classes, multinomial));
    }
    // The initial intercepts are the log odds of the classes.
    double[] start =
        multinomial
            ? Arrays.stream(weights).map(Math::log1p).toArray()
            : new double[] {classes == 2 ? Math.log(weights[1] / weights[0]) : 0};
    if (multinomial) {
      centre(start, classes);
    }
    RowLoss loss = multinomial ? RowLoss.softmax(classes) : RowLoss.LOGISTIC;
    return new LinearObjective(rows, loss, params, start)
        .trainer(params.l1() > 0, model -> result(model, classes, multinomial));
  }

  private LogisticResult result(LinearModel model, int classes, boolean multinomial) {
    // Adding one value to all classes changes no probability, so MLlib picks the centred solution.
    if (multinomial) {
      centre(model.intercepts(), classes);
      if (!params.hasPenalty()) {
        centre(model.coefficients(), classes);
      }
    }
    return new LogisticResult(model, classes, multinomial);
  }

  /** Subtracts its mean from each run of {@code classes} values. */
  private static void centre(double[] table, int classes) {
    for (int at = 0; at < table.length; at += classes) {
      double mean = Arrays.stream(table, at, at + classes).sum() / classes;
      for (int c = at; c < at + classes; c++) {
        table[c] -= mean;
      }
    }
  }
}
