package io.sparkcollectives.internal.digest;

import io.sparkcollectives.internal.util.Fingerprint;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * A summary of a rank's output. Two digests agree if the outputs have the same items, in any order,
 * up to the rounding of their floating-point values.
 *
 * <p>Everything but those values is hashed. The values of each column are summed with random
 * weights, which depend on a value's place and on its item's hash. Two such sums differ by about
 * the Euclidean distance between the columns, which is compared with the columns' norm.
 */
public final class OutputDigest implements Serializable {
  private static final long serialVersionUID = 1;

  /** The number of column sums, one for each bit of a long. Further columns share them. */
  private static final int COLUMNS = Long.SIZE;

  private static final double FLOAT_TOLERANCE = 1e-4;
  private static final double DOUBLE_TOLERANCE = 1e-6;

  /** Values from this size on are hashed, like NaN, because their squares could overflow. */
  private static final double LARGEST = 1e140;

  /** An array is summed in blocks of this many values, which share one table of weights. */
  private static final int BLOCK = 1024;

  private static final double[] WEIGHTS =
      IntStream.range(0, BLOCK).mapToDouble(OutputDigest::weight).toArray();

  private final double[] sums = new double[COLUMNS];
  private final double[] squares = new double[COLUMNS];
  private long hash;

  /** A bit for each column with a value that a float cannot hold. */
  private long doubleColumns;

  // The current item's sums, a bit for each sum in use, and a hash of its values above LARGEST.
  private final transient double[] itemSums = new double[COLUMNS];
  private transient long itemColumns;
  private transient long itemHash;

  /** Makes the consumer with which one rank adds its output items to its digest. */
  public interface Digester<T> extends Serializable {
    Consumer<T> addingTo(OutputDigest digest);
  }

  /** The number of a field's column, given that of the struct or object around it. */
  static int column(int outer, int field) {
    return (outer * 11 + field + 1) & (COLUMNS - 1);
  }

  /** A random weight between 0.5 and 1, with either sign. */
  private static double weight(long seed) {
    double uniform = (Fingerprint.mix(seed, 1) >> 11) * 0x1p-53;
    return uniform + Math.copySign(0.5, uniform);
  }

  /** Adds a value of the current item. {@code place} is a hash of where in the item it stands. */
  void add(int column, long place, double value) {
    if (Math.abs(value) < LARGEST) {
      addSums(column, weight(place) * value, value * value, (float) value != value);
    } else {
      itemHash += Fingerprint.mix(place, Double.doubleToLongBits(value));
    }
  }

  /** Adds an array of the current item. */
  void add(int column, long place, double[] values, int length) {
    for (int from = 0; from < length; from += BLOCK) {
      int count = Math.min(BLOCK, length - from);
      double sum = 0;
      double square = 0;
      for (int i = 0; i < count; i++) {
        sum += WEIGHTS[i] * values[from + i];
        square += values[from + i] * values[from + i];
      }
      if (square < LARGEST * LARGEST) {
        double first = values[from];
        double last = values[from + count - 1];
        boolean needsDouble = (float) first != first || (float) last != last;
        addSums(column, weight(place + from) * sum, square, needsDouble);
      } else {
        for (int i = from; i < from + count; i++) {
          add(column, place + i, values[i]);
        }
      }
    }
  }

  private void addSums(int column, double sum, double square, boolean needsDouble) {
    itemSums[column] += sum;
    squares[column] += square;
    itemColumns |= 1L << column;
    doubleColumns |= needsDouble ? 1L << column : 0;
  }

  /** Ends an item, given the hash of all its parts that were not added as values. */
  void endItem(long exactParts) {
    long whole = Fingerprint.mix(exactParts, itemHash);
    double weight = weight(whole);
    for (; itemColumns != 0; itemColumns &= itemColumns - 1) {
      int column = Long.numberOfTrailingZeros(itemColumns);
      sums[column] += weight * itemSums[column];
      itemSums[column] = 0;
    }
    hash += whole;
    itemHash = 0;
  }

  /** The digest of several outputs together. */
  public static OutputDigest sum(List<OutputDigest> parts) {
    OutputDigest total = new OutputDigest();
    for (OutputDigest part : parts) {
      total.hash += part.hash;
      total.doubleColumns |= part.doubleColumns;
      Arrays.setAll(total.sums, c -> total.sums[c] + part.sums[c]);
      Arrays.setAll(total.squares, c -> total.squares[c] + part.squares[c]);
    }
    return total;
  }

  public boolean agreesWith(OutputDigest other) {
    return hash == other.hash && IntStream.range(0, COLUMNS).allMatch(c -> agreesIn(c, other));
  }

  private boolean agreesIn(int column, OutputDigest other) {
    double norm = Math.sqrt(squares[column]);
    boolean precise = (doubleColumns & other.doubleColumns & (1L << column)) != 0;
    double allowed = norm * (precise ? DOUBLE_TOLERANCE : FLOAT_TOLERANCE);
    return Math.abs(sums[column] - other.sums[column]) <= allowed
        && Math.abs(norm - Math.sqrt(other.squares[column])) <= allowed;
  }
}
