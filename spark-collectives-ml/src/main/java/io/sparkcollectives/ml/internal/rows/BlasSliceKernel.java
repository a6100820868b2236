package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.blas.Device;
import io.sparkcollectives.ml.internal.rows.BlasBuffers.Role;
import io.sparkcollectives.spi.Tensors;

/** Multiplies dense rows with the BLAS, in slices small enough to stay in the CPU cache. */
final class BlasSliceKernel implements SliceKernel {
  private static final int SLICE_VALUES = 1 << 15;
  private static final int MAX_SLICE_VALUES = 1 << 22;

  private final BlasBuffers buffers;
  private final int k;
  private final int length;
  private final double[] sums;

  BlasSliceKernel(BlasBuffers buffers, int width, double[] matrix, int k, double[] sums) {
    this.buffers = buffers;
    this.k = k;
    this.length = width * k;
    this.sums = sums;
    buffers.load(Role.MATRIX, matrix, 0, length);
    buffers.zeros(Role.SUMS, sums.length == 0 ? 0 : length);
  }

  /** The BLAS copies the matrix for each slice, so a large k needs more rows. */
  @Override
  public int sliceRows(int width) {
    int widest = Math.max(width, k);
    return Math.max(
        1,
        Math.min(MAX_SLICE_VALUES / widest, Math.max(4 * Math.min(k, 64), SLICE_VALUES / widest)));
  }

  @Override
  public void multiply(RowBlock block, int first, int rows, double[] products) {
    Device.Buffer x =
        buffers.load(Role.ROWS, block.values(), block.start(first), rows * block.width());
    Device.Buffer y = buffers.get(Role.PRODUCTS, rows * k);
    buffers.blas().multiply(x, buffers.get(Role.MATRIX, length), y, rows, block.width(), k);
    y.span().copyTo(0, BlasBuffers.span(products, 0, rows * k), 0, rows * k);
  }

  @Override
  public void addTransposed(RowBlock block, int first, int rows, double[] factors) {
    Device.Buffer x = buffers.get(Role.ROWS, rows * block.width());
    Device.Buffer y = buffers.load(Role.PRODUCTS, factors, 0, rows * k);
    buffers.blas().addCross(x, y, buffers.get(Role.SUMS, length), block.width(), rows, k);
  }

  @Override
  public void finish() {
    if (sums.length > 0) {
      Tensors.add(BlasBuffers.span(sums, 0, length), buffers.get(Role.SUMS, length).span());
    }
  }
}
