package io.sparkcollectives.ml.internal.mllib;

import io.sparkcollectives.ml.internal.rows.UsedColumns;
import java.io.Serializable;
import java.util.Arrays;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.clustering.KMeansSummary;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import scala.Option;

/** What k-means sends to the driver. The centres have only the used columns. */
public record KMeansResult(UsedColumns columns, double[][] centres, double cost, int iterations)
    implements Serializable {
  /** Builds MLlib's model, with a summary of the training set. */
  public KMeansModel toModel(KMeans estimator, Dataset<?> data) {
    Vector[] vectors = new Vector[centres.length];
    Arrays.setAll(vectors, c -> Vectors.dense(columns.expand(centres[c], 0)));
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
