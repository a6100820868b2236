package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.Span;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.NarrowProducts;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.Optional;

/** Multiplies blocks by a matrix with a few values for each column, and by themselves. */
public final class Products implements AutoCloseable {
  /** Beyond this k the BLAS gains more than its copies cost. */
  private static final int MOST_NARROW = 16;

  private static final int FEWEST_COLUMNS = 32;
  private static final int SQUARE_ROWS = 512;

  /** Is given the products of some neighbouring rows, one row after the other. */
  public interface Step {
    void apply(Block block, int firstRow, int rows, double[] products);
  }

  private final BlasBuffers buffers;
  private final Optional<NarrowProducts> narrow;

  /**
   * The Vector API is slow until it is compiled, so it takes a rank with enough {@code entries}.
   */
  Products(Rank rank, long entries) {
    this.buffers = new BlasBuffers(rank);
    this.narrow =
        entries >= rank.settings().get(MlSettings.VECTOR_ENTRIES)
            ? NarrowProducts.find()
            : Optional.empty();
  }

  /** Gives X·matrix to the step. The matrix has the shape (width, k). */
  public void multiply(Iterable<Block> blocks, double[] matrix, int k, Step step) {
    multiplyAndBack(blocks, matrix, k, step, new double[0]);
  }

  /** The same, and adds Xᵀ times what the step has made of the products to the sums. */
  public void multiplyAndBack(
      Iterable<Block> blocks, double[] matrix, int k, Step step, double[] sums) {
    Slices sparse = new SparseSlices(matrix, k, sums);
    Slices dense = null;
    double[] products = new double[0];
    for (Block block : blocks) {
      Slices slices = sparse;
      if (block.isDense()) {
        dense = dense != null ? dense : dense(block.width(), matrix, k, sums);
        slices = dense;
      }
      int size = Math.min(block.rows(), slices.size(block.width()));
      products = products.length < size * k ? new double[size * k] : products;
      for (int first = 0; first < block.rows(); first += size) {
        int rows = Math.min(size, block.rows() - first);
        slices.multiply(block, first, rows, products);
        step.apply(block, first, rows, products);
        if (sums.length > 0) {
          slices.addBack(block, first, rows, products);
        }
      }
    }
    if (dense != null) {
      dense.finish();
    }
  }

  private Slices dense(int width, double[] matrix, int k, double[] sums) {
    return narrow.isPresent() && k <= MOST_NARROW && width >= FEWEST_COLUMNS
        ? new NarrowSlices(narrow.get(), width, matrix, k, sums)
        : new BlasSlices(buffers, width, matrix, k, sums);
  }

  /** Adds Σ w·x·xᵀ to a lower triangle, whose rows lie end to end. */
  public void addSquares(Iterable<Block> blocks, int width, double[] triangle) {
    Device.Buffer square = null;
    int waiting = 0;
    double[] scaled = new double[width];
    for (Block block : blocks) {
      if (!block.isDense()) {
        SparseSlices.addSquares(block, triangle);
        continue;
      }
      square = square != null ? square : buffers.zeros(BlasBuffers.Role.SUMS, width * width);
      Device.Buffer x = buffers.get(BlasBuffers.Role.ROWS, SQUARE_ROWS * width);
      for (int row = 0; row < block.rows(); row++) {
        Span values = BlasBuffers.span(block.values(), row * width, width);
        if (block.weights()[row] != 1) {
          Arrays.fill(scaled, 0);
          block.addTo(scaled, row, Math.sqrt(block.weights()[row]));
          values = BlasBuffers.span(scaled, 0, width);
        }
        values.copyTo(0, x.span(), waiting * width, width);
        if (++waiting == SQUARE_ROWS) {
          buffers.blas().addSquare(x, square, waiting, width);
          waiting = 0;
        }
      }
    }
    if (square != null) {
      buffers.blas().addSquare(buffers.get(BlasBuffers.Role.ROWS, 0), square, waiting, width);
      for (int i = 0; i < width; i++) {
        Tensors.add(
            BlasBuffers.span(triangle, CovarianceProducts.index(i, 0), i + 1),
            square.span().slice(i * width, i + 1));
      }
      buffers.zeros(BlasBuffers.Role.SUMS, 0);
    }
  }

  @Override
  public void close() {
    buffers.close();
  }
}
