package io.sparkcollectives.ml.internal.rows;

/** Multiplies slices of a block's rows by a (width, k) matrix, for one pass over the rows. */
interface SliceKernel {
  /** The number of rows in a slice. */
  int sliceRows(int width);

  void multiply(RowBlock block, int first, int rows, double[] products);

  /** Adds Xᵀ·factors to the sums, for the slice X that was multiplied last. */
  void addTransposed(RowBlock block, int first, int rows, double[] factors);

  /** Ends the pass, and adds whatever the kernel has buffered to the caller's sums. */
  default void finish() {}
}
