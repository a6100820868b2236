package io.sparkcollectives.ml.internal.mllib;

import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.PCAModel;
import org.apache.spark.ml.linalg.DenseMatrix;
import org.apache.spark.ml.linalg.DenseVector;

/** Builds MLlib's PCA model. */
public final class MllibPca {
  private MllibPca() {}

  public static PCAModel model(PCA estimator, double[][] components, double[] explainedVariance) {
    double[] values = Stream.of(components).flatMapToDouble(DoubleStream::of).toArray();
    DenseMatrix matrix = new DenseMatrix(components[0].length, components.length, values);
    return MllibParams.inherit(
        estimator, new PCAModel(estimator.uid(), matrix, new DenseVector(explainedVariance)));
  }
}
