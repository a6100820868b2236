package io.sparkcollectives.ml.internal.rows;

import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Covariance;
import io.sparkcollectives.ml.internal.math.VectorMath;
import io.sparkcollectives.spi.BlockLayout;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Sums the products of the rows for {@link Covariance}, which shifts the rows and centres the sums.
 * The covariance is weighted, and divided by the total weight.
 */
public final class CovarianceProducts {
  /** Adds one rank's part of covariance · matrix to the sums. Both have the shape (width, k). */
  public interface Multiplier {
    void add(double[] matrix, int k, double[] sums);
  }

  private final Rows rows;
  private final int width;
  private final double weight;
  private final Covariance covariance;
  private final Iterable<RowBlock> shifted;

  public CovarianceProducts(Rows rows) {
    this.rows = rows;
    this.width = rows.width();
    this.weight = rows.moments().weight();
    this.covariance = rows.moments().covariance(rows.comm(), width);
    double[] shift = covariance.shift();
    int[] moved = IntStream.range(0, width).filter(j -> shift[j] != 0).toArray();
    this.shifted =
        moved.length == 0
            ? rows
            : () -> transform(rows.iterator(), block -> block.minus(shift, moved));
  }

  /** A collective call. Returns the covariance as a packed lower triangle. */
  public double[] triangle() {
    double[] triangle = new double[VectorMath.packedIndex(width, 0)];
    rows.products().addGramian(shifted, width, triangle);
    rows.comm().allReduce(Tensor.of(triangle), ReduceOp.SUM);
    for (int i = 0, at = 0; i < width; i++) {
      for (int j = 0; j <= i; j++, at++) {
        triangle[at] = covariance.centre(triangle[at] / weight, i, covariance.sum(j));
      }
    }
    return triangle;
  }

  /** A collective call. Returns each column's covariance with the label. */
  public double[] withLabel() {
    double mean = rows.moments().mean(width);
    double[] sums = new double[width + 1];
    for (RowBlock block : shifted) {
      for (int row = 0; row < block.rows(); row++) {
        double factor = block.weights()[row] * (block.labels()[row] - mean) / weight;
        block.addTo(sums, row, factor);
        sums[width] += factor;
      }
    }
    rows.comm().allReduce(Tensor.of(sums), ReduceOp.SUM);
    return IntStream.range(0, width)
        .mapToDouble(j -> covariance.centre(sums[j], j, sums[width]))
        .toArray();
  }

  /** A {@link Multiplier} that passes over the rows, and never forms the covariance. */
  public void multiplyByRows(double[] matrix, int k, double[] sums) {
    double[] offsets = new double[k];
    double[] totals = new double[k];
    for (int j = 0; j < width; j++) {
      for (int c = 0; c < k; c++) {
        offsets[c] += covariance.sum(j) * matrix[j * k + c];
      }
    }
    RowProducts.SliceVisitor centreAndWeigh =
        (block, first, count, products) -> {
          for (int row = 0; row < count; row++) {
            double share = block.weights()[first + row] / weight;
            for (int c = 0; c < k; c++) {
              products[row * k + c] = share * (products[row * k + c] - offsets[c]);
              totals[c] += products[row * k + c];
            }
          }
        };
    rows.products().multiplyAndBack(shifted, matrix, k, centreAndWeigh, sums);
    for (int j = 0; j < width; j++) {
      for (int c = 0; c < k; c++) {
        sums[j * k + c] = covariance.centre(sums[j * k + c], j, totals[c]);
      }
    }
  }

  /** A collective call. Forms the covariance, of which each rank then multiplies a band of rows. */
  public Multiplier formMatrix() {
    double[] triangle = triangle();
    BlockLayout bands = BlockLayout.even(width, rows.comm().size());
    int start = bands.start(rows.comm().rank());
    int count = bands.count(rows.comm().rank());
    double[] values = new double[count * width];
    for (int i = start, at = 0; i < start + count; i++) {
      for (int j = 0; j < width; j++) {
        values[at++] = triangle[VectorMath.packedIndex(Math.max(i, j), Math.min(i, j))];
      }
    }
    List<RowBlock> band =
        count == 0
            ? List.of()
            : List.of(RowBlock.dense(width, new double[count], new double[count], values));
    return (matrix, k, sums) -> {
      RowProducts.SliceVisitor copy =
          (block, first, length, products) ->
              System.arraycopy(products, 0, sums, (start + first) * k, length * k);
      rows.products().multiply(band, matrix, k, copy);
    };
  }
}
