package io.sparkcollectives.ml.internal.rows;

/** One way to multiply neighbouring rows by a matrix of the shape (width, k), during one pass. */
interface Slices {
  /** How many rows to take at once. */
  int size(int width);

  void multiply(Block block, int first, int rows, double[] products);

  /** Adds Xᵀ·factors for the rows that were multiplied last. */
  void addBack(Block block, int first, int rows, double[] factors);

  /** Completes the sums. */
  default void finish() {}
}
