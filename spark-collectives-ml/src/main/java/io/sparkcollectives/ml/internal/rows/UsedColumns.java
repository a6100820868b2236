package io.sparkcollectives.ml.internal.rows;

import java.io.Serializable;
import java.util.BitSet;

/** Which of the input vectors' columns the blocks have. */
public record UsedColumns(int inputWidth, BitSet used) implements Serializable {
  /** Spreads values over the input columns, with {@code filler} in the dropped ones. */
  public double[] expand(double[] values, double filler) {
    double[] all = new double[inputWidth];
    for (int j = 0, next = 0; j < inputWidth; j++) {
      all[j] = used.get(j) ? values[next++] : filler;
    }
    return all;
  }
}
