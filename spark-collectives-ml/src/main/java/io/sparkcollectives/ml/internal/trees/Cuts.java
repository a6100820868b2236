package io.sparkcollectives.ml.internal.trees;

import java.util.Arrays;

/**
 * A continuous column's thresholds. A table of equally wide cells tells at which of them to start
 * looking for a value's bin. That takes a fraction of a binary search, whose steps wait for each
 * other.
 */
final class Cuts {
  private static final int CELLS_PER_THRESHOLD = 8;

  /** Ascending, and followed by infinity. */
  private final double[] thresholds;

  /** For each cell, the thresholds in lower cells. Empty if a byte cannot count them. */
  private final byte[] below;

  private final double lowest;
  private final double cellsPerUnit;

  /** Takes at least one threshold. */
  Cuts(double[] ascending) {
    int count = ascending.length;
    thresholds = Arrays.copyOf(ascending, count + 1);
    thresholds[count] = Double.POSITIVE_INFINITY;
    below = new byte[count > 255 ? 0 : CELLS_PER_THRESHOLD * count];
    lowest = ascending[0];
    cellsPerUnit = Math.min(Double.MAX_VALUE, (below.length - 1) / (ascending[count - 1] - lowest));
    for (int cell = 0, passed = 0; cell < below.length; cell++) {
      while (passed < count && cell(ascending[passed]) < cell) {
        passed++;
      }
      below[cell] = (byte) passed;
    }
  }

  /** A greater value is never in a lower cell, however this rounds. */
  private int cell(double value) {
    int cell = (int) ((value - lowest) * cellsPerUnit);
    return Math.max(0, Math.min(below.length - 1, cell));
  }

  double threshold(int bin) {
    return thresholds[bin];
  }

  /** The number of thresholds below the value. */
  int bin(double value) {
    if (below.length == 0) {
      return countBelow(thresholds, value);
    }
    int bin = below[cell(value)] & 255;
    bin += isBelow(thresholds[bin], value);
    while (thresholds[bin] < value) {
      bin++;
    }
    return bin;
  }

  /**
   * How many of the ascending values, of which there is at least one, are less than {@code limit}.
   */
  static int countBelow(double[] values, double limit) {
    int first = 0;
    for (int rest = values.length; rest > 1; rest -= rest >>> 1) {
      int half = rest >>> 1;
      first += half & -isBelow(values[first + half - 1], limit);
    }
    return first + isBelow(values[first], limit);
  }

  /** 1 or 0, from the sign of a difference. A comparison would be a branch that no CPU predicts. */
  private static int isBelow(double value, double limit) {
    return (int) (Double.doubleToRawLongBits(value - limit) >>> 63);
  }
}
