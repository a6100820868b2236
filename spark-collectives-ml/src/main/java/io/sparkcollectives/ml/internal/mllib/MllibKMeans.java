package io.sparkcollectives.ml.internal.mllib;

import java.util.stream.Stream;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.clustering.KMeansSummary;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import scala.Option;

/** Builds MLlib's k-means model, with a summary of the training set. */
public final class MllibKMeans {
  private MllibKMeans() {}

  public static KMeansModel model(
      KMeans estimator, double[][] centres, double cost, int iterations, Dataset<?> data) {
    Vector[] vectors = Stream.of(centres).map(Vectors::dense).toArray(Vector[]::new);
    var inner =
        new org.apache.spark.mllib.clustering.KMeansModel(
            vectors, estimator.getDistanceMeasure(), cost, iterations);
    KMeansModel model = MllibParams.inherit(estimator, new KMeansModel(estimator.uid(), inner));
    Dataset<Row> scored = model.transform(data);
    String prediction = model.getPredictionCol();
    model.setSummary(
        Option.apply(
            new KMeansSummary(
                scored, prediction, model.getFeaturesCol(), model.getK(), iterations, cost)));
    return model;
  }
}
