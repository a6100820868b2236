package io.sparkcollectives.ml.internal.fit;

import io.sparkcollectives.ml.internal.rows.Input;
import io.sparkcollectives.ml.internal.solve.LeastSquaresSolver;
import io.sparkcollectives.ml.internal.solve.Penalty;
import io.sparkcollectives.ml.internal.solve.Stopping;
import java.lang.reflect.Constructor;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.DoubleStream;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.ml.regression.LinearRegressionTrainingSummary;
import org.apache.spark.sql.Dataset;
import scala.Option;

/** Linear regression with the squared error. */
final class RegressionFit {
  private RegressionFit() {}

  static Fit of(LinearRegression estimator, Dataset<?> data) {
    Input input = Labelled.input(estimator, data, Input.Use.REGRESSION);
    return new Fit(
        input,
        new LeastSquaresSolver(
            Penalty.of(
                estimator.getRegParam(),
                estimator.getElasticNetParam(),
                estimator.getStandardization()),
            estimator.getFitIntercept(),
            new Stopping(estimator.getMaxIter(), estimator.getTol()),
            estimator.getSolver().toLowerCase(Locale.ROOT)),
        (result, rows) ->
            model(estimator, (LeastSquaresSolver.Result) result, Labelled.forSummary(rows, input)));
  }

  private static LinearRegressionModel model(
      LinearRegression estimator, LeastSquaresSolver.Result result, Dataset<?> data) {
    SparseVector sparse = Labelled.onlyCoefficients(result.model());
    Vector coefficients = result.normal() ? sparse.toDense() : sparse.compressed();
    LinearRegressionModel model =
        Fit.adopted(
            estimator,
            new LinearRegressionModel(
                estimator.uid(), coefficients, result.model().intercepts()[0], 1));
    model.setSummary(
        Option.apply(summary(model, data, result.inverseDiagonal(), result.model().history())));
    return model;
  }

  /** Since Spark 4.1 its constructor takes what it needs of the model, in place of the model. */
  private static LinearRegressionTrainingSummary summary(
      LinearRegressionModel model, Dataset<?> data, double[] inverseDiagonal, double[] history) {
    var scorer = model.findSummaryModelAndPredictionCol();
    Constructor<?> constructor = LinearRegressionTrainingSummary.class.getConstructors()[0];
    List<Object> arguments =
        new ArrayList<>(
            List.of(
                scorer._1().transform(data),
                scorer._2(),
                model.getLabelCol(),
                model.getFeaturesCol()));
    if (constructor.getParameterCount() == 7) {
      arguments.addAll(List.of(scorer._1(), inverseDiagonal, history));
    } else {
      DoubleStream intercept =
          model.getFitIntercept() ? DoubleStream.of(model.intercept()) : DoubleStream.empty();
      double[] estimates =
          DoubleStream.concat(DoubleStream.of(model.coefficients().toArray()), intercept).toArray();
      arguments.addAll(
          List.of(
              Fit.weightOf(model),
              model.numFeatures(),
              model.getFitIntercept(),
              inverseDiagonal,
              history,
              estimates));
    }
    try {
      return (LinearRegressionTrainingSummary) constructor.newInstance(arguments.toArray());
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(
          "MLlib could not summarize the training: " + Objects.requireNonNullElse(e.getCause(), e),
          e);
    }
  }
}
