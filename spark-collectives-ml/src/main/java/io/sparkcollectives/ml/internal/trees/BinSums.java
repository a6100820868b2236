package io.sparkcollectives.ml.internal.trees;

/**
 * What a histogram holds for each bin. A column's histogram has one <i>lane</i> after the other,
 * each with a number for every bin. The first lanes are the weight of each class, or Σw and Σwy;
 * Σwy² cancels from every gain. Rows with weights have a last lane for their count.
 *
 * @param classes 0 for regression
 */
record BinSums(int classes, boolean weighted) {
  int lanes() {
    return (classes == 0 ? 2 : classes) + (weighted ? 1 : 0);
  }

  /** The sum of the weights, from a number for each lane. */
  double weight(double[] sums) {
    return classes == 0 ? sums[0] : Impurity.total(sums, classes);
  }

  double count(double[] sums) {
    return weighted ? sums[sums.length - 1] : weight(sums);
  }
}
