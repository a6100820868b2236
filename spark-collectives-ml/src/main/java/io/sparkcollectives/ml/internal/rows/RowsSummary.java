package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import java.io.Serializable;
import java.util.stream.IntStream;

/**
 * Tells whether a later attempt has read the same rows, however they are spread over the ranks.
 * Input with random values or a source that has changed gives others, which a saved state does not
 * fit.
 *
 * @param sums the sums of the magnitudes of the labels, the weights and the values
 */
public record RowsSummary(long count, UsedColumns columns, double[] sums) implements Serializable {
  /** A collective call, which reads all rows once. */
  public static RowsSummary of(Rows rows) {
    double[] sums = new double[3];
    for (RowBlock block : rows) {
      sums[0] += magnitude(block.labels());
      sums[1] += magnitude(block.weights());
      sums[2] += magnitude(block.values());
    }
    rows.comm().allReduce(Tensor.of(sums), ReduceOp.SUM);
    return new RowsSummary(rows.count(), rows.usedColumns(), sums);
  }

  private static double magnitude(double[] values) {
    double sum = 0;
    for (double value : values) {
      sum += Math.abs(value);
    }
    return sum;
  }

  /** Whether both are of the same rows. Sums in another order differ by rounding. */
  public boolean matches(RowsSummary other) {
    return count == other.count
        && columns.equals(other.columns)
        && IntStream.range(0, sums.length)
            .allMatch(i -> !(Math.abs(sums[i] - other.sums[i]) > 1e-9 * sums[i]));
  }
}
