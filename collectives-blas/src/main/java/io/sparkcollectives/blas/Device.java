package io.sparkcollectives.blas;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.Optional;

/**
 * Buffers and prepared matmuls for one element type. Threads may share it and its matmuls, but not
 * a buffer. Closing it frees all that it has made.
 */
public interface Device extends DeviceResource {
  /** Memory that matmuls can use. */
  interface Buffer extends AutoCloseable {
    /** A view, valid until the buffer is closed. Waits for the matmuls that use the buffer. */
    Span span();

    @Override
    void close();
  }

  /** The product with one weight of shape (K, N). */
  interface MatMul extends AutoCloseable {
    /**
     * Multiplies the first {@code rows} rows of x, which is of {@link #inputType}. Writes them to
     * y, which is of the accumulator type, from element {@code yOffset} on.
     */
    void run(Buffer x, int rows, Buffer y, int yOffset);

    /** Frees the weight before the device is closed. */
    @Override
    default void close() {}
  }

  /** The product of two buffers as they lie, of which the first is read transposed. */
  interface CrossProduct {
    /**
     * Both have the shape (rows, side), and y (side, side). If they are the same buffer, only y's
     * upper triangle is written.
     */
    void run(Buffer left, Buffer right, int rows, int side, Buffer y);
  }

  /** float64 products of row-major buffers as they lie. */
  interface Blas {
    /** c = a·b, of the shapes (m, k), (k, n) and (m, n). */
    void multiply(Buffer a, Buffer b, Buffer c, int m, int k, int n);

    /** c += aᵀ·b, of the shapes (k, m), (k, n) and (m, n). */
    void addCross(Buffer a, Buffer b, Buffer c, int m, int k, int n);

    /** The lower triangle of c += aᵀ·a, of the shapes (k, n) and (n, n). */
    void addSquare(Buffer a, Buffer c, int k, int n);
  }

  /** What does the arithmetic. */
  enum Kind {
    NATIVE,
    FALLBACK,
    ACCELERATOR
  }

  default Kind kind() {
    return Kind.NATIVE;
  }

  /** For people: the library, and how it computes. */
  String engine();

  /** The type itself, or float32 where 16-bit values must be widened. */
  ElementType inputType();

  /** How many later matmuls should be started before one's product is read. 0 on a CPU. */
  default int lag() {
    return 0;
  }

  /** A collective call. The vendor's own form of an operator, if all ranks can use it. */
  default Optional<Fusion> fuse(OperatorSpec operator) {
    return Optional.empty();
  }

  /** Filled with zeros. */
  Buffer allocate(ElementType type, int count);

  /**
   * Copies a weight of any floating type, with no empty dimension. {@code rows} is a typical x's.
   */
  MatMul prepare(Tensor weight, int rows);

  /** Empty where one operand must be prepared. */
  default Optional<CrossProduct> crossProduct() {
    return Optional.empty();
  }

  /** Present for float64 on a CPU. */
  default Optional<Blas> blas() {
    return Optional.empty();
  }

  /** What products of a type are summed in, and travel in. */
  static ElementType accumulatorOf(ElementType type) {
    return type == ElementType.FLOAT64 ? type : ElementType.FLOAT32;
  }
}
