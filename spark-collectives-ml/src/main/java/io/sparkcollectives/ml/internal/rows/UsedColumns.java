package io.sparkcollectives.ml.internal.rows;

import java.io.Serializable;
import java.util.Arrays;
import java.util.BitSet;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Maps the blocks' columns back to those of the input vectors.
 *
 * @param used the input columns that the blocks have; null if they have all
 */
public record UsedColumns(int inputWidth, @Nullable BitSet used) implements Serializable {
  /** The input index of each of the blocks' columns. */
  public int[] indices() {
    return (used == null ? IntStream.range(0, inputWidth) : used.stream()).toArray();
  }

  /** Spreads values over the input columns, with {@code filler} in the dropped ones. */
  public double[] expand(double[] values, double filler) {
    if (used == null) {
      return values;
    }
    double[] all = new double[inputWidth];
    Arrays.fill(all, filler);
    int[] indices = indices();
    for (int j = 0; j < indices.length; j++) {
      all[indices[j]] = values[j];
    }
    return all;
  }
}
