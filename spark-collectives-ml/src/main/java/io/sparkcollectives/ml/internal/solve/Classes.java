package io.sparkcollectives.ml.internal.solve;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.rows.Block;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.util.Arrays;

/** The labels of a classifier. */
final class Classes {
  private Classes() {}

  /**
   * A collective call. The weight of each class.
   *
   * @param declared the classes in the label's metadata, or 0
   */
  static double[] weights(Rows rows, int declared) {
    long largest = 0;
    for (Block block : rows) {
      largest = Math.max(largest, (long) Arrays.stream(block.labels()).max().orElse(0));
    }
    int seen = (int) rows.comm().max(largest) + 1;
    require(
        declared == 0 || seen <= declared,
        "The label column '%s' holds %d; expected less than the %d classes in its metadata.",
        rows.input().label(),
        seen - 1,
        declared);
    int classes = Math.max(seen, declared);
    rows.reserve(
        (double) rows.lengthFor(classes, "classes") + classes,
        "A model of " + classes + " classes, the largest label plus one,");
    double[] weights = new double[classes];
    for (Block block : rows) {
      for (int row = 0; row < block.rows(); row++) {
        weights[(int) block.labels()[row]] += block.weights()[row];
      }
    }
    rows.comm().allReduce(Tensor.of(weights), ReduceOp.SUM);
    return weights;
  }
}
