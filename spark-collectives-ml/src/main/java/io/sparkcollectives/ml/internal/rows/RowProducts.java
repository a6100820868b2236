package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.Span;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.NarrowProducts;
import io.sparkcollectives.ml.internal.math.VectorMath;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.Optional;

/** The matrix products of a rank's rows X: X·M, Xᵀ·F and XᵀWX. It picks a kernel for each block. */
public final class RowProducts implements AutoCloseable {
  /** Beyond this k the BLAS gains more than its copies cost. */
  private static final int MAX_NARROW_K = 16;

  private static final int MIN_NARROW_WIDTH = 32;
  private static final int GRAMIAN_BATCH_ROWS = 512;

  /** Receives a slice's products, k for each row, and may overwrite them. */
  public interface SliceVisitor {
    void apply(RowBlock block, int firstRow, int rows, double[] products);
  }

  private final BlasBuffers buffers;
  private final Optional<NarrowProducts> narrow;

  /** The Vector API is slow until the JIT has compiled it, so it needs enough {@code entries}. */
  RowProducts(Rank rank, long entries) {
    this.buffers = new BlasBuffers(rank);
    this.narrow =
        entries >= rank.settings().get(MlSettings.VECTOR_ENTRIES)
            ? NarrowProducts.find()
            : Optional.empty();
  }

  /** Passes X·matrix to the visitor, slice by slice. The matrix has the shape (width, k). */
  public void multiply(Iterable<RowBlock> blocks, double[] matrix, int k, SliceVisitor visitor) {
    multiplyAndBack(blocks, matrix, k, visitor, new double[0]);
  }

  /** Like {@link #multiply}, and adds Xᵀ times the overwritten products to the sums. */
  public void multiplyAndBack(
      Iterable<RowBlock> blocks, double[] matrix, int k, SliceVisitor visitor, double[] sums) {
    SliceKernel sparse = new SparseSliceKernel(matrix, k, sums);
    SliceKernel dense = null;
    double[] products = new double[0];
    for (RowBlock block : blocks) {
      SliceKernel kernel = sparse;
      if (block.isDense()) {
        dense = dense != null ? dense : dense(block.width(), matrix, k, sums);
        kernel = dense;
      }
      int size = Math.min(block.rows(), kernel.sliceRows(block.width()));
      products = products.length < size * k ? new double[size * k] : products;
      for (int first = 0; first < block.rows(); first += size) {
        int rows = Math.min(size, block.rows() - first);
        kernel.multiply(block, first, rows, products);
        visitor.apply(block, first, rows, products);
        if (sums.length > 0) {
          kernel.addTransposed(block, first, rows, products);
        }
      }
    }
    if (dense != null) {
      dense.finish();
    }
  }

  private SliceKernel dense(int width, double[] matrix, int k, double[] sums) {
    return narrow.isPresent() && k <= MAX_NARROW_K && width >= MIN_NARROW_WIDTH
        ? new NarrowSliceKernel(narrow.get(), width, matrix, k, sums)
        : new BlasSliceKernel(buffers, width, matrix, k, sums);
  }

  /** Adds Σ w·x·xᵀ to a packed lower triangle. */
  void addGramian(Iterable<RowBlock> blocks, int width, double[] triangle) {
    Device.Buffer gramian = null;
    int batched = 0;
    double[] scaled = new double[width];
    for (RowBlock block : blocks) {
      if (!block.isDense()) {
        SparseSliceKernel.addGramian(block, triangle);
        continue;
      }
      gramian = gramian != null ? gramian : buffers.zeros(BlasBuffers.Role.SUMS, width * width);
      Device.Buffer x = buffers.get(BlasBuffers.Role.ROWS, GRAMIAN_BATCH_ROWS * width);
      for (int row = 0; row < block.rows(); row++) {
        Span values = BlasBuffers.span(block.values(), row * width, width);
        if (block.weights()[row] != 1) {
          Arrays.fill(scaled, 0);
          block.addTo(scaled, row, Math.sqrt(block.weights()[row]));
          values = BlasBuffers.span(scaled, 0, width);
        }
        values.copyTo(0, x.span(), batched * width, width);
        if (++batched == GRAMIAN_BATCH_ROWS) {
          buffers.blas().addSquare(x, gramian, batched, width);
          batched = 0;
        }
      }
    }
    if (gramian != null) {
      buffers.blas().addSquare(buffers.get(BlasBuffers.Role.ROWS, 0), gramian, batched, width);
      for (int i = 0; i < width; i++) {
        Tensors.add(
            BlasBuffers.span(triangle, VectorMath.packedIndex(i, 0), i + 1),
            gramian.span().slice(i * width, i + 1));
      }
      buffers.zeros(BlasBuffers.Role.SUMS, 0);
    }
  }

  @Override
  public void close() {
    buffers.close();
  }
}
