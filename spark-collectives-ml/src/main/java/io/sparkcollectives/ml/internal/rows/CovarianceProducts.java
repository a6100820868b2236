package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.BlockLayout;
import java.util.List;
import java.util.stream.IntStream;

/** The columns' weighted covariance, with the divisor W, as a matrix or as its products. */
public final class CovarianceProducts {
  private CovarianceProducts() {}

  /** Where (i, j) with j ≤ i stands in a lower triangle whose rows lie end to end. */
  public static int index(int i, int j) {
    return (int) (i * (i + 1L) / 2 + j);
  }

  /** A collective call, which gives all ranks the lower triangle. */
  public static double[] triangle(Rows rows) {
    int width = rows.width();
    Moments moments = rows.moments();
    double[] triangle = new double[index(width, 0)];
    rows.products().addSquares(moments.nearOrigin(rows), width, triangle);
    rows.comm().allReduce(Tensor.of(triangle), ReduceOp.SUM);
    double[] means = moments.remainingMeans();
    for (int i = 0, at = 0; i < width; i++) {
      for (int j = 0; j <= i; j++, at++) {
        triangle[at] = triangle[at] / moments.weight() - means[i] * means[j];
      }
    }
    return triangle;
  }

  /** A collective call, which gives each column's covariance with the label. */
  public static double[] withLabel(Rows rows) {
    Moments moments = rows.moments();
    double mean = moments.mean(rows.width());
    double[] sums = new double[rows.width() + 1];
    for (Block block : moments.nearOrigin(rows)) {
      for (int row = 0; row < block.rows(); row++) {
        double factor = block.weights()[row] * (block.labels()[row] - mean) / moments.weight();
        block.addTo(sums, row, factor);
        sums[rows.width()] += factor;
      }
    }
    rows.comm().allReduce(Tensor.of(sums), ReduceOp.SUM);
    double[] means = moments.remainingMeans();
    return IntStream.range(0, rows.width())
        .mapToDouble(j -> sums[j] - means[j] * sums[rows.width()])
        .toArray();
  }

  /** One rank's term of the product with a matrix of the shape (width, k). */
  public interface Term {
    void add(double[] matrix, int k, double[] sums);
  }

  /** Each product is a pass over the rows, and the matrix is never formed. */
  public static Term fromRows(Rows rows) {
    Moments moments = rows.moments();
    Iterable<Block> blocks = moments.nearOrigin(rows);
    double[] means = moments.remainingMeans();
    return (matrix, k, sums) -> {
      double[] offsets = new double[k];
      double[] totals = new double[k];
      for (int j = 0; j < means.length; j++) {
        for (int c = 0; c < k; c++) {
          offsets[c] += means[j] * matrix[j * k + c];
        }
      }
      Products.Step centre =
          (block, first, count, products) -> {
            for (int row = 0; row < count; row++) {
              double share = block.weights()[first + row] / moments.weight();
              for (int c = 0; c < k; c++) {
                products[row * k + c] = share * (products[row * k + c] - offsets[c]);
                totals[c] += products[row * k + c];
              }
            }
          };
      rows.products().multiplyAndBack(blocks, matrix, k, centre, sums);
      for (int j = 0; j < means.length; j++) {
        for (int c = 0; c < k; c++) {
          sums[j * k + c] -= means[j] * totals[c];
        }
      }
    };
  }

  /** A collective call, after which each rank multiplies by its band of the matrix. */
  public static Term fromMatrix(Rows rows) {
    int width = rows.width();
    double[] triangle = triangle(rows);
    BlockLayout bands = BlockLayout.even(width, rows.comm().size());
    int start = bands.start(rows.comm().rank());
    int count = bands.count(rows.comm().rank());
    double[] values = new double[count * width];
    for (int i = start, at = 0; i < start + count; i++) {
      for (int j = 0; j < width; j++) {
        values[at++] = triangle[index(Math.max(i, j), Math.min(i, j))];
      }
    }
    List<Block> band =
        count == 0
            ? List.of()
            : List.of(Block.dense(width, new double[count], new double[count], values));
    return (matrix, k, sums) ->
        rows.products()
            .multiply(
                band,
                matrix,
                k,
                (block, first, done, products) ->
                    System.arraycopy(products, 0, sums, (start + first) * k, done * k));
  }
}
