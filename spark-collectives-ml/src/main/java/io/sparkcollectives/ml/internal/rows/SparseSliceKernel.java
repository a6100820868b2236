package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.ml.internal.math.VectorMath;
import java.util.Arrays;

/** Multiplies sparse rows, in time proportional to their stored entries. */
record SparseSliceKernel(double[] matrix, int k, double[] sums) implements SliceKernel {
  @Override
  public int sliceRows(int width) {
    return Math.max(1, (1 << 15) / k);
  }

  @Override
  public void multiply(RowBlock block, int first, int rows, double[] products) {
    int[] starts = block.starts();
    int[] columns = block.columns();
    double[] values = block.values();
    Arrays.fill(products, 0, rows * k, 0);
    for (int row = 0; row < rows; row++) {
      int end = starts[first + row + 1];
      if (k == 1) {
        double sum = 0;
        for (int i = starts[first + row]; i < end; i++) {
          sum += values[i] * matrix[columns[i]];
        }
        products[row] = sum;
      } else {
        for (int i = starts[first + row]; i < end; i++) {
          add(values[i], matrix, columns[i] * k, products, row * k, k);
        }
      }
    }
  }

  @Override
  public void addTransposed(RowBlock block, int first, int rows, double[] factors) {
    int[] starts = block.starts();
    for (int row = 0; row < rows; row++) {
      if (k == 1) {
        block.addTo(sums, first + row, factors[row]);
      } else {
        for (int i = starts[first + row]; i < starts[first + row + 1]; i++) {
          add(block.values()[i], factors, row * k, sums, block.columns()[i] * k, k);
        }
      }
    }
  }

  private static void add(
      double factor, double[] values, int from, double[] sums, int to, int count) {
    for (int c = 0; c < count; c++) {
      sums[to + c] += factor * values[from + c];
    }
  }

  /** Adds Σ w·x·xᵀ of a sparse block to a packed lower triangle. */
  static void addGramian(RowBlock block, double[] triangle) {
    int[] starts = block.starts();
    int[] columns = block.columns();
    double[] values = block.values();
    for (int row = 0; row < block.rows(); row++) {
      for (int i = starts[row]; i < starts[row + 1]; i++) {
        double factor = block.weights()[row] * values[i];
        int at = VectorMath.packedIndex(columns[i], 0);
        for (int j = starts[row]; j <= i; j++) {
          triangle[at + columns[j]] += factor * values[j];
        }
      }
    }
  }
}
