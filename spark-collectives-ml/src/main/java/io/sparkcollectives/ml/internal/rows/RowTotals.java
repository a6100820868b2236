package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import java.io.Serializable;
import java.util.stream.IntStream;

/** Counts and sums of the rows of all ranks, gathered while they are read. */
public final class RowTotals implements Serializable {
  private static final long serialVersionUID = 1;

  // The places in sums. Labels and values are summed by magnitude.
  private static final int ROWS = 0;
  private static final int WEIGHT = 1;
  private static final int HELD_OUT_ROWS = 2;
  private static final int HELD_OUT_WEIGHT = 3;
  private static final int ENTRIES = 4;
  private static final int WEIGHTED_ROWS = 5;
  private static final int LABELS = 6;
  private static final int VALUES = 7;

  private final double[] sums = new double[VALUES + 1];
  private double largestLabel;

  void add(RowBlock block) {
    for (int row = 0; row < block.rows(); row++) {
      boolean heldOut = block.ids().length > 0 && block.ids()[row] == RowIds.HELD_OUT;
      sums[heldOut ? HELD_OUT_ROWS : ROWS]++;
      sums[heldOut ? HELD_OUT_WEIGHT : WEIGHT] += block.weights()[row];
      sums[WEIGHTED_ROWS] += block.weights()[row] == 1 ? 0 : 1;
      largestLabel = Math.max(largestLabel, block.labels()[row]);
    }
    sums[ENTRIES] += block.values().length;
    sums[LABELS] += magnitude(block.labels());
    sums[VALUES] += magnitude(block.values());
  }

  /** Takes four values at a time, because each addition to the sum waits for the last. */
  private static double magnitude(double[] values) {
    double sum = 0;
    int i = 0;
    for (; i + 3 < values.length; i += 4) {
      sum +=
          (Math.abs(values[i]) + Math.abs(values[i + 1]))
              + (Math.abs(values[i + 2]) + Math.abs(values[i + 3]));
    }
    for (; i < values.length; i++) {
      sum += Math.abs(values[i]);
    }
    return sum;
  }

  /** A collective call, which turns a rank's own totals into those of all ranks. */
  void combine(Communicator comm) {
    comm.allReduce(Tensor.of(sums), ReduceOp.SUM);
    largestLabel = comm.max(largestLabel);
  }

  /** The number of training rows. */
  public long count() {
    return (long) sums[ROWS];
  }

  /** The weight of the training rows. */
  public double weight() {
    return sums[WEIGHT];
  }

  public long heldOutCount() {
    return (long) sums[HELD_OUT_ROWS];
  }

  public double heldOutWeight() {
    return sums[HELD_OUT_WEIGHT];
  }

  /** The number of values that are stored. */
  public long entries() {
    return (long) sums[ENTRIES];
  }

  /** Whether any row has a weight other than 1. */
  public boolean isWeighted() {
    return sums[WEIGHTED_ROWS] > 0;
  }

  double largestLabel() {
    return largestLabel;
  }

  /**
   * Whether a later attempt has read the same rows, however they are spread over the ranks. Input
   * with random values or a source that has changed gives others, which a saved state does not fit.
   */
  public boolean matches(RowTotals other) {
    // Sums in another order differ by rounding.
    return count() == other.count()
        && IntStream.range(0, sums.length)
            .allMatch(i -> !(Math.abs(sums[i] - other.sums[i]) > 1e-9 * sums[i]));
  }
}
