package io.sparkcollectives.internal.memory;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.storage.Shapes;

/**
 * The form in which a reduction's values are combined. For AVG it is one whose sum cannot overflow,
 * so that every mean that fits its type is right. Other reducers combine the values themselves.
 *
 * <ul>
 *   <li>INT8, INT32 and FLOAT16 are widened.
 *   <li>An INT64 is split into its two halves, each a long.
 *   <li>The other floats are divided by a power of two, which rounds only subnormal numbers.
 * </ul>
 */
public record Terms(ElementType valueType, boolean mean, int ranks) {
  private static final long LOW_HALF = 0xFFFF_FFFFL;

  public static Terms of(ReduceOp op, ElementType type, int ranks) {
    return new Terms(type, op.equals(ReduceOp.AVG) && ranks > 1, ranks);
  }

  public ElementType type() {
    return switch (valueType) {
      case INT8 -> mean ? ElementType.INT32 : valueType;
      case INT32 -> mean ? ElementType.INT64 : valueType;
      case FLOAT16 -> mean ? ElementType.FLOAT32 : valueType;
      default -> valueType;
    };
  }

  private boolean isSplit() {
    return mean && valueType == ElementType.INT64;
  }

  /** Whether the terms take more memory than the values. */
  public boolean isWide() {
    return isSplit() || type() != valueType;
  }

  /** Room for the terms of a tensor that may be overwritten: itself, unless they are wide. */
  public Tensor over(Tensor values) {
    return isWide() ? beside(values) : values;
  }

  /** Room for the terms of a tensor that must stay as it is: itself, if they are its values. */
  public Tensor beside(Tensor values) {
    if (!mean) {
      return values;
    }
    int[] shape = values.shape();
    return Tensor.zeros(
        type(), shape[0], Math.multiplyExact(Shapes.rowSize(shape), isSplit() ? 2 : 1));
  }

  /** The least power of two that is not below the ranks, for the types that are scaled. */
  private double scale() {
    return isWide() ? 1 : Integer.highestOneBit(2 * ranks - 1);
  }

  public void write(Span values, Span terms) {
    if (isSplit()) {
      long[] halves = (long[]) terms.array();
      values.copyTo(terms);
      for (int i = values.count() - 1; i >= 0; i--) {
        long value = halves[i];
        halves[2 * i] = value >> Integer.SIZE;
        halves[2 * i + 1] = value & LOW_HALF;
      }
    } else if (mean && !isWide()) {
      Arithmetic.divide(values, scale(), terms);
    } else {
      values.copyTo(terms);
    }
  }

  /** Turns the combined terms of so many ranks into the result. It may overwrite them. */
  public void finish(Span sums, int inputs, Span result) {
    if (isSplit()) {
      long[] halves = (long[]) sums.array();
      for (int i = 0; i < result.count(); i++) {
        halves[i] = quotient(halves[2 * i], halves[2 * i + 1], inputs);
      }
      sums.copyTo(0, result, 0, result.count());
    } else if (mean) {
      Arithmetic.divide(sums, inputs / scale(), result);
    }
  }

  /** (high · 2^32 + low) / divisor, towards zero, by long division. {@code low} is not negative. */
  private static long quotient(long high, long low, int divisor) {
    long rest = ((long) Math.floorMod(high, divisor) << Integer.SIZE) + low;
    long floor = (Math.floorDiv(high, divisor) << Integer.SIZE) + rest / divisor;
    return floor < 0 && rest % divisor != 0 ? floor + 1 : floor;
  }
}
