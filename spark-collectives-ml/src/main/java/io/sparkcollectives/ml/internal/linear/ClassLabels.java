package io.sparkcollectives.ml.internal.linear;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.ml.internal.rows.RowBlock;
import io.sparkcollectives.ml.internal.rows.RowRules;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.util.Arrays;

/** The labels that a classifier accepts, and the weight of each class. */
enum ClassLabels implements RowRules {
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
   * A collective call. Returns the total weight of each class.
   *
   * @param declared the number of classes in the label's metadata, or 0
   */
  static double[] weights(Rows rows, int declared) {
    long largest = 0;
    for (RowBlock block : rows) {
      largest = Math.max(largest, (long) Arrays.stream(block.labels()).max().orElse(0));
    }
    int seen = (int) rows.comm().max(largest) + 1;
    require(
        declared == 0 || seen <= declared,
        "The label column '%s' holds %d; expected less than the %d classes in its metadata.",
        rows.columns().label(),
        seen - 1,
        declared);
    int classes = Math.max(seen, declared);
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
