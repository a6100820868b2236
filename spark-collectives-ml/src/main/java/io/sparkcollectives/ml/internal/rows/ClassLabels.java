package io.sparkcollectives.ml.internal.rows;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;

/** The labels that a classifier accepts, and the weight of each class. */
public enum ClassLabels implements RowRules {
  BINARY,
  MULTICLASS;

  @Override
  public void checkLabel(String column, double label) {
    if (this == BINARY && label != 0 && label != 1) {
      throw Checks.badArgument("The label column '%s' holds %s; expected 0 or 1.", column, label);
    } else if (label < 0 || label != (int) label || label == Integer.MAX_VALUE) {
      throw Checks.badArgument(
          "The label column '%s' holds %s; expected the number of a class: 0, 1, 2 and so on.",
          column, label);
    }
  }

  /**
   * The number of classes: the largest label plus one, or more if the metadata says so.
   *
   * @param declared the number of classes in the label's metadata, or 0
   */
  public static int count(Rows rows, int declared) {
    int seen = (int) rows.totals().largestLabel() + 1;
    require(
        declared == 0 || seen <= declared,
        "The label column '%s' holds %d; expected less than the %d classes in its metadata.",
        rows.columns().label(),
        seen - 1,
        declared);
    return Math.max(seen, declared);
  }

  /** Refuses a param {@code thresholds} of another length; 0 stands for an unset one. */
  public static void checkThresholds(Rows rows, int thresholds, int classes) {
    require(
        thresholds == 0 || thresholds == classes,
        "thresholds has %d values, but the label column '%s' has %d classes; expected one for each.",
        thresholds,
        rows.columns().label(),
        classes);
  }

  /** A collective call. Returns the total weight of each class. */
  public static double[] weights(Rows rows, int declared) {
    int classes = count(rows, declared);
    rows.reserveHeap(
        (double) rows.tableLength(classes, "classes") + classes,
        "A model of " + classes + " classes, the largest label plus one,");
    double[] weights = new double[classes];
    for (RowBlock block : rows) {
      for (int row = 0; row < block.rows(); row++) {
        weights[(int) block.labels()[row]] += block.weights()[row];
      }
    }
    rows.comm().allReduce(Tensor.of(weights), ReduceOp.SUM);
    return weights;
  }
}
