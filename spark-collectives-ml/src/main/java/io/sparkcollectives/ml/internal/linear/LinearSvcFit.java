package io.sparkcollectives.ml.internal.linear;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ml.internal.fit.GangEstimator.FitPlan;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.mllib.LinearModel;
import io.sparkcollectives.ml.internal.mllib.MllibLinearModels;
import io.sparkcollectives.ml.internal.mllib.MllibMetadata;
import io.sparkcollectives.ml.internal.rows.ClassLabels;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.ml.internal.rows.TrainingColumns;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.sql.Dataset;

/** Plans a fit of the linear support vector classifier: the hinge loss, minimised by OWL-QN. */
public final class LinearSvcFit {
  private LinearSvcFit() {}

  public static FitPlan<?, LinearSVCModel> plan(LinearSVC estimator, Dataset<?> data) {
    LinearParams params = LinearParams.of(estimator, 0);
    int declaredClasses = MllibMetadata.declaredClasses(data, estimator.getLabelCol());
    return new FitPlan<LinearModel, LinearSVCModel>(
        TrainingColumns.labelled(estimator, data, ClassLabels.BINARY),
        rows -> trainer(rows, params, declaredClasses),
        (trained, vectors) -> MllibLinearModels.svc(estimator, trained, vectors));
  }

  private static Trainer<?, LinearModel> trainer(Rows rows, LinearParams params, int declared) {
    int classes = ClassLabels.weights(rows, declared).length;
    require(
        classes == 2,
        "LinearSVC only supports binary classification, but the label column '%s' has %d %s.",
        rows.columns().label(),
        classes,
        classes == 1 ? "class" : "classes");
    return new LinearObjective(rows, RowLoss.HINGE, params, new double[1])
        .trainer(true, model -> model);
  }
}
