package io.sparkcollectives.ml.internal.linear;

import java.io.Serializable;
import org.apache.spark.ml.param.shared.HasFitIntercept;
import org.apache.spark.ml.param.shared.HasMaxIter;
import org.apache.spark.ml.param.shared.HasRegParam;
import org.apache.spark.ml.param.shared.HasStandardization;
import org.apache.spark.ml.param.shared.HasTol;

/**
 * The params that MLlib's linear estimators share. Features are always divided by their deviations.
 *
 * @param l1 the weight of the L1 penalty
 * @param l2 the weight of the L2 penalty
 * @param standardization false if the penalties apply to the coefficients of the unscaled features
 */
record LinearParams(
    double l1, double l2, boolean standardization, boolean fitIntercept, int maxIter, double tol)
    implements Serializable {
  static <E extends HasRegParam & HasStandardization & HasFitIntercept & HasMaxIter & HasTol>
      LinearParams of(E estimator, double elasticNetParam) {
    return new LinearParams(
        estimator.getRegParam() * elasticNetParam,
        estimator.getRegParam() * (1 - elasticNetParam),
        estimator.getStandardization(),
        estimator.getFitIntercept(),
        estimator.getMaxIter(),
        estimator.getTol());
  }

  /** The params for a label that is divided by {@code scale}. As in glmnet, so is the penalty. */
  LinearParams forLabelScale(double scale) {
    return new LinearParams(l1 / scale, l2 / scale, standardization, fitIntercept, maxIter, tol);
  }

  boolean hasPenalty() {
    return l1 != 0 || l2 != 0;
  }

  /** The L1 weight for a feature that is multiplied by {@code scale}. */
  double l1(double scale) {
    return standardization ? l1 : l1 * scale;
  }

  /** The L2 weight for a feature that is multiplied by {@code scale}. */
  double l2(double scale) {
    return standardization ? l2 : l2 * scale * scale;
  }
}
