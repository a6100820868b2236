package io.sparkcollectives.ml.internal.fit;

import io.sparkcollectives.ml.internal.rows.Input;
import io.sparkcollectives.ml.internal.solve.KMeansSolver;
import io.sparkcollectives.ml.internal.solve.PcaSolver;
import io.sparkcollectives.ml.internal.solve.Stopping;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.clustering.KMeansSummary;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.DenseVector;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import scala.Option;

/** k-means and PCA. */
final class UnsupervisedFits {
  private UnsupervisedFits() {}

  static Fit of(KMeans estimator, Dataset<?> data) {
    Input.Use use =
        estimator.getDistanceMeasure().equalsIgnoreCase("cosine")
            ? Input.Use.COSINE
            : Input.Use.EUCLIDEAN;
    return new Fit(
        new Input(Fit.vectors(data, estimator.getFeaturesCol()), "", Fit.weightOf(estimator), use),
        new KMeansSolver(
            estimator.getK(),
            estimator.getInitMode().equalsIgnoreCase("random") ? 0 : estimator.getInitSteps(),
            estimator.getSeed(),
            new Stopping(estimator.getMaxIter(), estimator.getTol())),
        (result, rows) -> model(estimator, (KMeansSolver.Result) result, rows));
  }

  private static KMeansModel model(KMeans estimator, KMeansSolver.Result result, Dataset<?> data) {
    Vector[] centres =
        Stream.of(result.centres())
            .map(centre -> Vectors.dense(result.columns().expand(centre, 0)))
            .toArray(Vector[]::new);
    var inner =
        new org.apache.spark.mllib.clustering.KMeansModel(
            centres, estimator.getDistanceMeasure(), result.cost(), result.iterations());
    KMeansModel model = Fit.adopted(estimator, new KMeansModel(estimator.uid(), inner));
    model.setSummary(
        Option.apply(
            new KMeansSummary(
                model.transform(data),
                estimator.getPredictionCol(),
                estimator.getFeaturesCol(),
                estimator.getK(),
                result.iterations(),
                result.cost())));
    return model;
  }

  static Fit of(PCA estimator, Dataset<?> data) {
    return new Fit(
        new Input(Fit.vectors(data, estimator.getInputCol()), "", "", Input.Use.COMPONENTS),
        new PcaSolver(estimator.getK()),
        (result, rows) -> model(estimator, (PcaSolver.Result) result));
  }

  private static PCAModel model(PCA estimator, PcaSolver.Result result) {
    double[][] components = result.components();
    DenseMatrix columns =
        new DenseMatrix(
            components[0].length,
            components.length,
            Stream.of(components).flatMapToDouble(DoubleStream::of).toArray());
    return Fit.adopted(
        estimator, new PCAModel(estimator.uid(), columns, new DenseVector(result.shares())));
  }
}
