package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Covariance;
import io.sparkcollectives.internal.util.Checks;

/** The two passes over the rows that give the mean and variance of each column and of the label. */
final class MomentPasses {
  private MomentPasses() {}

  /** A collective call. The label counts as one more column, after the features. */
  static Covariance.Moments compute(Rows rows) {
    int width = rows.width();
    double[] sums = new double[width + 1];
    double[] weights = new double[2]; // Σw and Σw²
    for (RowBlock block : rows) {
      for (int row = 0; row < block.rows(); row++) {
        double w = block.weights()[row];
        block.addTo(sums, row, w);
        sums[width] += w * block.labels()[row];
        weights[0] += w;
        weights[1] += w * w;
      }
    }
    rows.comm().allReduce(Tensor.of(weights), ReduceOp.SUM);
    rows.comm().allReduce(Tensor.of(sums), ReduceOp.SUM);
    double unbiasedWeight = rows.count() == 1 ? 0 : weights[0] - weights[1] / weights[0];
    Covariance.Moments moments = new Covariance.Moments(sums, weights[0], unbiasedWeight);
    addValues(rows, moments);
    moments.finish(rows.comm());
    for (int j = 0; j <= width; j++) {
      if (!Double.isFinite(moments.variance(j))) {
        throw Checks.badArgument(
            "Column '%s' holds values whose squares overflow; expected them to stay under about 1e150.",
            j < width ? rows.columns().features().name() : rows.columns().label());
      }
    }
    return moments;
  }

  private static void addValues(Rows rows, Covariance.Moments moments) {
    int width = rows.width();
    double sparseWeight = 0;
    double[] storedWeights = new double[width];
    for (RowBlock block : rows) {
      double[] values = block.values();
      for (int row = 0; row < block.rows(); row++) {
        double w = block.weights()[row];
        moments.add(width, block.labels()[row], w);
        int from = block.start(row);
        if (block.isDense()) {
          for (int j = 0; j < width; j++) {
            moments.add(j, values[from + j], w);
          }
        } else {
          sparseWeight += w;
          for (int i = from; i < block.start(row + 1); i++) {
            moments.add(block.columns()[i], values[i], w);
            storedWeights[block.columns()[i]] += w;
          }
        }
      }
    }
    // The sparse rows' zeros. Both weights were summed in one order, so a full column gets exactly
    // 0.
    for (int j = 0; j < width; j++) {
      moments.add(j, 0, sparseWeight - storedWeights[j]);
    }
  }
}
