package io.sparkcollectives.ml.internal.mllib;

import java.io.Serializable;
import java.lang.reflect.Constructor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.apache.spark.ml.classification.BinaryLogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LinearSVCTrainingSummaryImpl;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.LogisticRegressionTrainingSummaryImpl;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.ml.linalg.Matrix;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import scala.Option;

/** Builds MLlib's three linear models, each with a summary of the training set {@code data}. */
public final class MllibLinearModels {
  /** What logistic regression sends to the driver. */
  public record LogisticResult(LinearModel trained, int classes, boolean multinomial)
      implements Serializable {}

  /**
   * What linear regression sends to the driver.
   *
   * @param inverseDiagonal the diagonal of (XᵀWX)⁻¹; a single 0 if there are no standard errors
   * @param normal whether the normal equations were used, whose coefficients MLlib stores dense
   */
  public record RegressionResult(LinearModel trained, double[] inverseDiagonal, boolean normal)
      implements Serializable {}

  private MllibLinearModels() {}

  public static LogisticRegressionModel logistic(
      LogisticRegression estimator, LogisticResult result, Dataset<?> data) {
    Matrix coefficients = result.trained.matrix().compressed();
    Vector intercepts = new DenseVector(result.trained.intercepts()).compressed();
    double[] history = result.trained.history();
    var model =
        new LogisticRegressionModel(
            estimator.uid(), coefficients, intercepts, result.classes, result.multinomial);
    var scorer = MllibParams.inherit(estimator, model).findSummaryModel();
    Dataset<Row> scored = scorer._1().transform(MllibSummaries.withDoubles(data, model));
    String label = model.getLabelCol();
    String features = model.getFeaturesCol();
    String weight = MllibSummaries.weightColumn(model, "weightCol");
    model.setSummary(
        Option.apply(
            result.classes <= 2
                ? new BinaryLogisticRegressionTrainingSummaryImpl(
                    scored, scorer._2(), scorer._3(), label, features, weight, history)
                : new LogisticRegressionTrainingSummaryImpl(
                    scored, scorer._2(), scorer._3(), label, features, weight, history)));
    return model;
  }

  public static LinearSVCModel svc(LinearSVC estimator, LinearModel trained, Dataset<?> data) {
    var model =
        new LinearSVCModel(estimator.uid(), trained.vector().toDense(), trained.intercepts()[0]);
    var scorer = MllibParams.inherit(estimator, model).findSummaryModel();
    Dataset<Row> scored = scorer._1().transform(MllibSummaries.withDoubles(data, model));
    String weight = MllibSummaries.weightColumn(model, "weightCol");
    model.setSummary(
        Option.apply(
            new LinearSVCTrainingSummaryImpl(
                scored, scorer._2(), scorer._3(), model.getLabelCol(), weight, trained.history())));
    return model;
  }

  public static LinearRegressionModel regression(
      LinearRegression estimator, RegressionResult result, Dataset<?> data) {
    SparseVector sparse = result.trained.vector();
    Vector coefficients = result.normal ? sparse.toDense() : sparse.compressed();
    double intercept = result.trained.intercepts()[0];
    double[] history = result.trained.history();
    var model = new LinearRegressionModel(estimator.uid(), coefficients, intercept, 1);
    var scorer = MllibParams.inherit(estimator, model).findSummaryModelAndPredictionCol();
    Dataset<Row> scored = scorer._1().transform(MllibSummaries.withDoubles(data, model));
    List<Object> arguments =
        new ArrayList<>(List.of(scored, scorer._2(), model.getLabelCol(), model.getFeaturesCol()));
    // Up to Spark 4.0 the summary takes the model, and from 4.1 on only what it needs of the model.
    Constructor<?> summary = LinearRegressionTrainingSummary.class.getConstructors()[0];
    if (summary.getParameterCount() == 7) {
      arguments.addAll(List.of(scorer._1(), result.inverseDiagonal, history));
    } else {
      int width = model.numFeatures();
      boolean hasIntercept = model.getFitIntercept();
      double[] estimates = Arrays.copyOf(coefficients.toArray(), hasIntercept ? width + 1 : width);
      Arrays.fill(estimates, width, estimates.length, intercept);
      arguments.addAll(
          List.of(
              MllibSummaries.weightColumn(model, ""),
              width,
              hasIntercept,
              result.inverseDiagonal,
              history,
              estimates));
    }
    try {
      model.setSummary(
          Option.apply((LinearRegressionTrainingSummary) summary.newInstance(arguments.toArray())));
      return model;
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(
          "MLlib could not summarize the training: " + Objects.requireNonNullElse(e.getCause(), e),
          e);
    }
  }
}
