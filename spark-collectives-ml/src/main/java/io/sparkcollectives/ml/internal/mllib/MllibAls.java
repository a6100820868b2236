package io.sparkcollectives.ml.internal.mllib;

import java.util.function.BinaryOperator;
import org.apache.spark.ml.recommendation.ALS;
import org.apache.spark.ml.recommendation.ALSModel;
import org.apache.spark.mllib.optimization.NNLS;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** What ALS needs of MLlib's private parts. */
public final class MllibAls {
  private MllibAls() {}

  public static ALSModel model(ALS estimator, Dataset<Row> userFactors, Dataset<Row> itemFactors) {
    return MllibParams.inherit(
        estimator, new ALSModel(estimator.uid(), estimator.getRank(), userFactors, itemFactors));
  }

  /** MLlib's solver of A·x = b with x ≥ 0, for a whole symmetric A. It is not thread-safe. */
  public static BinaryOperator<double[]> nonnegativeSolver(int size) {
    NNLS.Workspace workspace = NNLS.createWorkspace(size);
    return (a, b) -> NNLS.solve(a, b, workspace);
  }
}
