package io.sparkcollectives.ml.internal.fit;

import io.sparkcollectives.ml.internal.rows.Input;
import io.sparkcollectives.ml.internal.solve.HingeSolver;
import io.sparkcollectives.ml.internal.solve.LinearModel;
import io.sparkcollectives.ml.internal.solve.LogisticSolver;
import io.sparkcollectives.ml.internal.solve.Penalty;
import io.sparkcollectives.ml.internal.solve.Stopping;
import java.util.Locale;
import org.apache.spark.ml.classification.BinaryLogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LinearSVCTrainingSummaryImpl;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.param.shared.HasWeightCol;
import org.apache.spark.ml.util.MetadataUtils;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import scala.Option;

/** Logistic regression and the linear SVC. */
final class ClassifierFits {
  private ClassifierFits() {}

  static Fit of(LogisticRegression estimator, Dataset<?> data) {
    Input input = Labelled.input(estimator, data, Input.Use.CLASSES);
    return new Fit(
        input,
        new LogisticSolver(
            Penalty.of(
                estimator.getRegParam(),
                estimator.getElasticNetParam(),
                estimator.getStandardization()),
            estimator.getFitIntercept(),
            new Stopping(estimator.getMaxIter(), estimator.getTol()),
            estimator.getFamily().toLowerCase(Locale.ROOT),
            declaredClasses(data, input),
            estimator.isDefined(estimator.thresholds()) ? estimator.getThresholds().length : 0),
        (result, rows) ->
            model(estimator, (LogisticSolver.Result) result, Labelled.forSummary(rows, input)));
  }

  private static LogisticRegressionModel model(
      LogisticRegression estimator, LogisticSolver.Result result, Dataset<?> data) {
    LinearModel found = result.model();
    Vector intercepts = new DenseVector(found.intercepts()).compressed();
    LogisticRegressionModel model =
        Fit.adopted(
            estimator,
            new LogisticRegressionModel(
                estimator.uid(),
                Labelled.coefficients(found).compressed(),
                intercepts,
                result.classes(),
                result.multinomial()));
    var scorer = model.findSummaryModel();
    Dataset<Row> scored = scorer._1().transform(data);
    String label = estimator.getLabelCol();
    String features = estimator.getFeaturesCol();
    model.setSummary(
        Option.apply(
            result.classes() <= 2
                ? new BinaryLogisticRegressionTrainingSummaryImpl(
                    scored,
                    scorer._2(),
                    scorer._3(),
                    label,
                    features,
                    summaryWeight(estimator),
                    found.history())
                : new LogisticRegressionTrainingSummaryImpl(
                    scored,
                    scorer._2(),
                    scorer._3(),
                    label,
                    features,
                    summaryWeight(estimator),
                    found.history())));
    return model;
  }

  static Fit of(LinearSVC estimator, Dataset<?> data) {
    Input input = Labelled.input(estimator, data, Input.Use.TWO_CLASSES);
    return new Fit(
        input,
        new HingeSolver(
            Penalty.of(estimator.getRegParam(), 0, estimator.getStandardization()),
            estimator.getFitIntercept(),
            new Stopping(estimator.getMaxIter(), estimator.getTol()),
            declaredClasses(data, input)),
        (result, rows) -> model(estimator, (LinearModel) result, Labelled.forSummary(rows, input)));
  }

  private static LinearSVCModel model(LinearSVC estimator, LinearModel found, Dataset<?> data) {
    LinearSVCModel model =
        Fit.adopted(
            estimator,
            new LinearSVCModel(
                estimator.uid(),
                Labelled.onlyCoefficients(found).toDense(),
                found.intercepts()[0]));
    var scorer = model.findSummaryModel();
    model.setSummary(
        Option.apply(
            new LinearSVCTrainingSummaryImpl(
                scorer._1().transform(data),
                scorer._2(),
                scorer._3(),
                estimator.getLabelCol(),
                summaryWeight(estimator),
                found.history())));
    return model;
  }

  /** MLlib's summaries are given this name where there is no weight. */
  private static String summaryWeight(HasWeightCol estimator) {
    return estimator.isDefined(estimator.weightCol()) ? estimator.getWeightCol() : "weightCol";
  }

  private static int declaredClasses(Dataset<?> data, Input input) {
    Option<Object> classes =
        MetadataUtils.getNumClasses(data.select(data.col(input.label())).schema().fields()[0]);
    return classes.isDefined() ? (Integer) classes.get() : 0;
  }
}
