package io.sparkcollectives.blas;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.Optional;

/**
 * A CPU library or an accelerator that multiplies matrices of one element type. Threads may share a
 * device and its matmuls, but not a buffer.
 */
public interface Device extends AutoCloseable {
  /** Host memory that holds an operand or a product. */
  interface Buffer extends AutoCloseable {
    /** Waits for the matmuls that use the buffer. The view is valid until the buffer is closed. */
    Span span();

    @Override
    void close();
  }

  /** Multiplies by one prepared weight of shape (K, N). */
  interface MatMul extends AutoCloseable {
    /**
     * Multiplies the first {@code rows} rows of x, and writes the product to y from element {@code
     * yOffset} on. x has the {@link #inputType}, and y the accumulator type.
     */
    void run(Buffer x, int rows, Buffer y, int yOffset);

    /** Frees the weight now. Otherwise closing the device frees it. */
    @Override
    default void close() {}
  }

  /** Computes y = leftᵀ·right without copying an operand. */
  interface CrossProduct {
    /**
     * The operands have shape (rows, side), and y (side, side). If left and right are one buffer,
     * only the upper triangle of y is written.
     */
    void run(Buffer left, Buffer right, int rows, int side, Buffer y);
  }

  /** float64 products of row-major buffers, which are not copied. */
  interface Blas {
    /** c = a·b, of the shapes (m, k), (k, n) and (m, n). */
    void multiply(Buffer a, Buffer b, Buffer c, int m, int k, int n);

    /** c += aᵀ·b, of the shapes (k, m), (k, n) and (m, n). */
    void addCross(Buffer a, Buffer b, Buffer c, int m, int k, int n);

    /** The lower triangle of c += aᵀ·a, of the shapes (k, n) and (n, n). */
    void addSquare(Buffer a, Buffer c, int k, int n);
  }

  /** Solves A·x = b for a symmetric A in float64, by Cholesky's method. */
  interface Solver {
    /**
     * Gives false if A is not positive definite.
     *
     * @param system of the shape (n + 1, n + 1). Its first n rows start with A, which is
     *     overwritten, and the last with b, which becomes x
     */
    boolean solve(Buffer system, int n);
  }

  /** What does the arithmetic. */
  enum Hardware {
    NATIVE,
    FALLBACK,
    ACCELERATOR
  }

  default Hardware kind() {
    return Hardware.NATIVE;
  }

  /** Names the library and how it computes, for logs and query plans. */
  String engine();

  /** The type of a matmul's x: the device's own, or float32 where 16-bit values are widened. */
  ElementType inputType();

  /** How many more matmuls to start before reading a product, to keep the device busy. */
  default int lag() {
    return 0;
  }

  /** A collective call. Gives the vendor's fused form of an operator, if all ranks can use it. */
  default Optional<Fusion> fuse(OperatorSpec operator) {
    return Optional.empty();
  }

  /** Allocates a buffer of zeros. */
  Buffer allocate(ElementType type, int count);

  /**
   * Copies a weight of any floating type, with no empty dimension. Its layout suits an x of {@code
   * typicalRows} rows.
   */
  MatMul prepare(Tensor weight, int typicalRows);

  /** Empty on a device that can only multiply by a prepared weight. */
  default Optional<CrossProduct> crossProduct() {
    return Optional.empty();
  }

  /** Present only for float64 on a CPU. */
  default Optional<Blas> blas() {
    return Optional.empty();
  }

  /** Present only for float64 on a native library. */
  default Optional<Solver> solver() {
    return Optional.empty();
  }

  /** Frees all buffers and weights. It never throws, which would hide an earlier failure. */
  @Override
  void close();

  /** The type in which products of {@code type} are summed and sent to other ranks. */
  static ElementType accumulatorOf(ElementType type) {
    return type == ElementType.FLOAT64 ? type : ElementType.FLOAT32;
  }
}
