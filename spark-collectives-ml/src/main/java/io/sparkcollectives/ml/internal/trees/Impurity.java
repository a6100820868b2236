package io.sparkcollectives.ml.internal.trees;

/**
 * How mixed a node's labels are. The arithmetic is MLlib's, step for step, so that ties fall alike.
 */
enum Impurity {
  GINI,
  ENTROPY,
  VARIANCE;

  private static final double LN_2 = Math.log(2);

  /** The impurity of a node, from its sums as a {@link Tree} has them. */
  double of(double[] sums) {
    double weight = weight(sums);
    if (this != VARIANCE) {
      return ofClasses(sums, sums.length, weight);
    }
    return weight == 0 ? 0 : (sums[2] - sums[1] * sums[1] / weight) / weight;
  }

  double weight(double[] sums) {
    return this == VARIANCE ? sums[0] : total(sums, sums.length);
  }

  /** The impurity of the first {@code classes} weights, whose sum is {@code total}. */
  double ofClasses(double[] weights, int classes, double total) {
    if (total == 0) {
      return 0;
    }
    double impurity = this == GINI ? 1 : 0;
    for (int c = 0; c < classes; c++) {
      if (weights[c] > 0) {
        double share = weights[c] / total;
        impurity -= share * (this == GINI ? share : Math.log(share) / LN_2);
      }
    }
    return impurity;
  }

  static double total(double[] weights, int classes) {
    double total = 0;
    for (int c = 0; c < classes; c++) {
      total += weights[c];
    }
    return total;
  }
}
