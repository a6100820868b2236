package io.sparkcollectives.ml.internal.rows;

import java.io.Serializable;
import java.util.Arrays;
import java.util.BitSet;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Which of the user's columns the blocks have.
 *
 * @param used null if they have all
 */
public record Columns(int givenWidth, @Nullable BitSet used) implements Serializable {
  /** The user's number of each. */
  public int[] numbers() {
    return (used == null ? IntStream.range(0, givenWidth) : used.stream()).toArray();
  }

  /** A value for each of the user's columns, which is {@code filler} for those left out. */
  public double[] expand(double[] values, double filler) {
    if (used == null) {
      return values;
    }
    double[] all = new double[givenWidth];
    Arrays.fill(all, filler);
    int[] numbers = numbers();
    for (int j = 0; j < numbers.length; j++) {
      all[numbers[j]] = values[j];
    }
    return all;
  }
}
