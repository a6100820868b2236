package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.blas.NarrowProducts;
import java.util.Arrays;

/** Multiplies dense rows with the JDK's Vector API, without copying them. It suits a small k. */
final class NarrowSliceKernel implements SliceKernel {
  private final NarrowProducts kernels;
  private final int k;
  private final double[] vectors;
  private final double[] sums;
  private final double[] sumsByVector;

  NarrowSliceKernel(NarrowProducts kernels, int width, double[] matrix, int k, double[] sums) {
    this.kernels = kernels;
    this.k = k;
    this.vectors = new double[width * k];
    this.sums = sums;
    this.sumsByVector = new double[sums.length == 0 ? 0 : vectors.length];
    Arrays.setAll(vectors, i -> matrix[i % width * k + i / width]);
  }

  @Override
  public int sliceRows(int width) {
    return 4 * Math.max(1, (1 << 12) / width);
  }

  @Override
  public void multiply(RowBlock block, int first, int rows, double[] products) {
    kernels.multiply(block.values(), block.start(first), rows, block.width(), vectors, k, products);
  }

  @Override
  public void addTransposed(RowBlock block, int first, int rows, double[] factors) {
    kernels.addBack(
        block.values(), block.start(first), rows, block.width(), factors, k, sumsByVector);
  }

  @Override
  public void finish() {
    int width = vectors.length / k;
    for (int i = 0; i < sumsByVector.length; i++) {
      sums[i % width * k + i / width] += sumsByVector[i];
    }
  }
}
