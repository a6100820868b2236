package io.sparkcollectives.ml.internal.als;

import java.io.Serializable;
import org.apache.spark.ml.recommendation.ALS;

/**
 * The params that decide the factors.
 *
 * @param blocks the numbers of MLlib's blocks of users and of items, which only seed the first
 *     factors
 */
record AlsParams(
    int rank,
    int iterations,
    double penalty,
    boolean implicit,
    double alpha,
    boolean nonnegative,
    long seed,
    int[] blocks)
    implements Serializable {
  static AlsParams of(ALS estimator) {
    return new AlsParams(
        estimator.getRank(),
        estimator.getMaxIter(),
        estimator.getRegParam(),
        estimator.getImplicitPrefs(),
        estimator.getAlpha(),
        estimator.getNonnegative(),
        estimator.getSeed(),
        new int[] {estimator.getNumUserBlocks(), estimator.getNumItemBlocks()});
  }
}
