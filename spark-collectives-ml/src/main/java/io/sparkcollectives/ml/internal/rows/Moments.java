package io.sparkcollectives.ml.internal.rows;

import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Checks;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * The weighted mean and spread of each column, and of the label, which follows the last. Two passes
 * keep a large mean from swallowing the spread, and that of a constant is exactly 0.
 */
public final class Moments {
  /** Sums of products lose about 8 bits to a mean of so many deviations. */
  private static final double FAR = 16;

  private final int width;
  private final double weight;
  private final double unbiasedWeight;
  private final double[] means;

  /** What rounding has cut off each mean. */
  private final double[] offsets;

  /** Σ w·(x - mean)² */
  private final double[] squares;

  Moments(Rows rows) {
    Communicator comm = rows.comm();
    width = rows.width();
    means = new double[width + 1];
    squares = new double[width + 1];
    double[] totals = new double[2];
    for (Block block : rows) {
      for (int row = 0; row < block.rows(); row++) {
        double w = block.weights()[row];
        block.addTo(means, row, w);
        means[width] += w * block.labels()[row];
        totals[0] += w;
        totals[1] += w * w;
      }
    }
    comm.allReduce(Tensor.of(totals), ReduceOp.SUM);
    comm.allReduce(Tensor.of(means), ReduceOp.SUM);
    weight = totals[0];
    unbiasedWeight = rows.count() == 1 ? 0 : weight - totals[1] / weight;
    Arrays.setAll(means, j -> means[j] / weight);

    offsets = new double[width + 1];
    addDeviations(rows);
    comm.allReduce(Tensor.of(offsets), ReduceOp.SUM);
    comm.allReduce(Tensor.of(squares), ReduceOp.SUM);
    for (int j = 0; j <= width; j++) {
      if (!Double.isFinite(squares[j])) {
        throw Checks.badArgument(
            "Column '%s' holds values whose squares overflow; expected them to stay under about 1e150.",
            j < width ? rows.input().features().name() : rows.input().label());
      }
      // The offset is the first mean's rounding error. For a constant it is all that there is.
      double offset = offsets[j] / weight;
      double rest = squares[j] - offset * offsets[j];
      double first = means[j];
      means[j] += offset;
      offsets[j] = first - means[j] + offset;
      squares[j] = rest > 1e-6 * squares[j] ? rest : 0;
    }
  }

  private void addDeviations(Rows rows) {
    double sparseWeight = 0;
    double[] storedWeights = new double[width];
    for (Block block : rows) {
      double[] values = block.values();
      for (int row = 0; row < block.rows(); row++) {
        double w = block.weights()[row];
        add(width, block.labels()[row], w);
        int from = block.start(row);
        if (block.isDense()) {
          for (int j = 0; j < width; j++) {
            add(j, values[from + j], w);
          }
        } else {
          sparseWeight += w;
          for (int i = from; i < block.start(row + 1); i++) {
            add(block.columns()[i], values[i], w);
            storedWeights[block.columns()[i]] += w;
          }
        }
      }
    }
    // Both weights were summed in one order, so they are equal for a column that all rows store.
    for (int j = 0; j < width; j++) {
      add(j, 0, sparseWeight - storedWeights[j]);
    }
  }

  private void add(int column, double value, double w) {
    double deviation = value - means[column];
    offsets[column] += w * deviation;
    squares[column] += w * deviation * deviation;
  }

  /** Of all rows. */
  public double weight() {
    return weight;
  }

  public double mean(int column) {
    return means[column];
  }

  /** The sample's, with the divisor W - Σw²/W. */
  public double deviation(int column) {
    return unbiasedWeight > 0 ? Math.sqrt(squares[column] / unbiasedWeight) : 0;
  }

  /** With the divisor W. */
  public double variance(int column) {
    return squares[column] / weight;
  }

  private boolean isFar(int column) {
    return means[column] * means[column] > FAR * FAR * variance(column);
  }

  /** The rows, less the mean in just those columns where it is large. So they stay sparse. */
  public Iterable<Block> nearOrigin(Rows rows) {
    int[] far = IntStream.range(0, width).filter(this::isFar).toArray();
    return far.length == 0
        ? rows
        : () -> transform(rows.iterator(), block -> block.minus(means, far));
  }

  /** The means of {@link #nearOrigin}. */
  public double[] remainingMeans() {
    return IntStream.range(0, width).mapToDouble(j -> isFar(j) ? offsets[j] : means[j]).toArray();
  }
}
