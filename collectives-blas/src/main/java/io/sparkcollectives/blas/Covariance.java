package io.sparkcollectives.blas;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.List;

/**
 * Turns sums of products into a covariance without losing digits to a large mean. The rows are
 * shifted to near their mean, the caller sums their products, and {@link #centre} takes the rest of
 * the mean out of those sums.
 *
 * <p>For rows that are read once, {@link #move} shifts by the mean of the first batch. For cached
 * rows with weights, {@link Moments} finds the shift beforehand.
 */
public final class Covariance {
  private final Communicator comm;
  private final double[] shift;

  /** Each column's weighted sum over all ranks' shifted rows, and last the total weight. */
  private final double[] sums;

  private boolean started;

  public Covariance(Communicator comm, int width) {
    this.comm = comm;
    this.shift = new double[width];

    this.sums = new double[width + 1];
  }

  /**
   * A collective call. Shifts a batch of rows in place; the batch may be empty.
   *
   * @param order all ranks, in the order in which their sums are added
   */
  public void move(Span rows, int[] order) {
    if (!started) {
      started = true;
      addAllRanks(subtract(rows), order);
      Arrays.setAll(shift, j -> sums[j] / sums[shift.length]);
      Arrays.fill(sums, 0);
    }
    addAllRanks(subtract(rows), order);
  }

  private void addAllRanks(double[] own, int[] order) {
    Span all = Span.of(comm.allGather(Tensor.of(own)));
    for (int rank : order) {
      Tensors.add(Span.of(Tensor.of(sums)), all.slice(rank * sums.length, sums.length));
    }
  }

  /** Subtracts the shift from the rows. Returns their column sums, and last their number. */
  private double[] subtract(Span rows) {
    double[] own = new double[sums.length];
    double[] row = new double[shift.length];
    Span doubles = Span.of(Tensor.of(row));
    for (int at = 0; at < rows.count(); at += row.length) {
      rows.copyTo(at, doubles, 0, row.length);
      for (int j = 0; j < row.length; j++) {
        row[j] -= shift[j];
        own[j] += row[j];
      }
      own[row.length]++;
      doubles.copyTo(0, rows, at, row.length);
    }
    return own;
  }

  /** What is subtracted from each row before its products are summed. Do not change the array. */
  public double[] shift() {
    return shift;
  }

  /** The weighted sum of a shifted column. */
  public double sum(int column) {
    return sums[column];
  }

  /**
   * Takes the means out of Σ w·x·y, where x is a shifted column.
   *
   * @param otherSum Σ w·y
   */
  public double centre(double product, int column, double otherSum) {
    return product - sums[column] * otherSum / sums[shift.length];
  }

  /**
   * Turns this rank's rows of the shifted Gramian into those of the sample covariance, in place.
   */
  public void finish(List<Span> band, int firstRow) {
    double[] row = new double[shift.length];
    double count = sums[row.length];
    require(count != 1, "The table has 1 row; a covariance needs at least 2.");
    Span doubles = Span.of(Tensor.of(row));
    for (int i = 0; i < band.size(); i++) {
      band.get(i).copyTo(doubles);
      for (int j = 0; j < row.length; j++) {
        row[j] = centre(row[j], firstRow + i, sums[j]) / (count - 1);
      }
      doubles.copyTo(band.get(i));
    }
  }

  /**
   * The weighted mean and variance of each column, from two passes. The first pass gives rough
   * means, and the second sums the values shifted by those. A constant's variance is exactly 0.
   */
  public static final class Moments {
    /** Sums of products lose about 8 bits to a mean of so many standard deviations. */
    private static final double FAR_DEVIATIONS = 16;

    private final double weight;
    private final double unbiasedWeight;
    private final double[] means;

    /** Σ w·(x - mean), and after {@link #finish} what rounding has cut off each mean. */
    private final double[] remainders;

    /** Σ w·(x - mean)² */
    private final double[] squares;

    /**
     * Starts the second pass.
     *
     * @param sums Σ w·x of each column over all ranks; the array is overwritten
     * @param weight Σ w
     * @param unbiasedWeight the divisor of a sample's variance, Σ w - Σ w² / Σ w
     */
    public Moments(double[] sums, double weight, double unbiasedWeight) {
      this.weight = weight;
      this.unbiasedWeight = unbiasedWeight;
      this.means = sums;
      this.remainders = new double[sums.length];
      this.squares = new double[sums.length];
      Arrays.setAll(means, j -> sums[j] / weight);
    }

    /** Adds one of this rank's values. */
    public void add(int column, double value, double rowWeight) {
      double shifted = value - means[column];
      remainders[column] += rowWeight * shifted;
      squares[column] += rowWeight * shifted * shifted;
    }

    /** A collective call, which ends the second pass. Squares that overflowed stay so. */
    public void finish(Communicator comm) {
      comm.allReduce(Tensor.of(remainders), ReduceOp.SUM);
      comm.allReduce(Tensor.of(squares), ReduceOp.SUM);
      for (int j = 0; j < means.length; j++) {
        double error = remainders[j] / weight;
        double centred = squares[j] - error * remainders[j];
        double roughMean = means[j];
        means[j] += error;
        remainders[j] = roughMean - means[j] + error;
        if (Double.isFinite(squares[j])) {
          // A constant's squares come only from the rough mean's error.
          squares[j] = centred > 1e-6 * squares[j] ? centred : 0;
        }
      }
    }

    /** The total weight of all ranks' rows. */
    public double weight() {
      return weight;
    }

    public double mean(int column) {
      return means[column];
    }

    /** The population variance, whose divisor is the total weight. */
    public double variance(int column) {
      return squares[column] / weight;
    }

    /** The sample standard deviation. */
    public double deviation(int column) {
      return unbiasedWeight > 0 ? Math.sqrt(squares[column] / unbiasedWeight) : 0;
    }

    /**
     * The covariance of the first {@code width} columns, for weights scaled to a total of 1. It
     * shifts only columns with a large mean, so that sparse rows stay sparse.
     */
    public Covariance covariance(Communicator comm, int width) {
      Covariance covariance = new Covariance(comm, width);
      for (int j = 0; j < width; j++) {
        boolean far = means[j] * means[j] > FAR_DEVIATIONS * FAR_DEVIATIONS * variance(j);
        covariance.shift[j] = far ? means[j] : 0;
        covariance.sums[j] = far ? remainders[j] : means[j];
      }
      covariance.sums[width] = 1;
      covariance.started = true;
      return covariance;
    }
  }
}
