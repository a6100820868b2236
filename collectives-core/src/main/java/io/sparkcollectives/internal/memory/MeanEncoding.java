package io.sparkcollectives.internal.memory;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.storage.Shapes;

/**
 * Encodes the values of an AVG so that their sum cannot overflow, and decodes the sum into the
 * mean. For other reducers the encoding is the identity.
 *
 * <ul>
 *   <li>INT8, INT32 and FLOAT16 are widened.
 *   <li>An INT64 is split into its two halves, each a long.
 *   <li>The other floats are divided by a power of two, which rounds only subnormal numbers.
 * </ul>
 */
public record MeanEncoding(ElementType valueType, boolean mean, int ranks) {
  private static final long LOW_HALF = 0xFFFF_FFFFL;

  public static MeanEncoding of(ReduceOp op, ElementType type, int ranks) {
    return new MeanEncoding(type, op.equals(ReduceOp.AVG) && ranks > 1, ranks);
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

  /** Whether the encoded values take more memory than the plain ones. */
  public boolean isWide() {
    return isSplit() || type() != valueType;
  }

  /** Memory for encoding a tensor that may be overwritten: the tensor itself, unless too small. */
  public Tensor inPlace(Tensor values) {
    return isWide() ? outOfPlace(values) : values;
  }

  /** Memory for encoding a tensor that must stay unchanged: the tensor itself, unless for AVG. */
  public Tensor outOfPlace(Tensor values) {
    if (!mean) {
      return values;
    }
    int[] shape = values.shape();
    return Tensor.zeros(
        type(), shape[0], Math.multiplyExact(Shapes.rowSize(shape), isSplit() ? 2 : 1));
  }

  /** The divisor of the scaled types: the number of ranks, rounded up to a power of two. */
  private double scale() {
    return isWide() ? 1 : Integer.highestOneBit(2 * ranks - 1);
  }

  public void encode(Span values, Span encoded) {
    if (isSplit()) {
      long[] halves = (long[]) encoded.array();
      values.copyTo(encoded);
      for (int i = values.count() - 1; i >= 0; i--) {
        long value = halves[i];
        halves[2 * i] = value >> Integer.SIZE;
        halves[2 * i + 1] = value & LOW_HALF;
      }
    } else if (mean && !isWide()) {
      Arithmetic.divide(values, scale(), encoded);
    } else {
      values.copyTo(encoded);
    }
  }

  /** Turns the encoded sums of {@code inputs} ranks into the result, and may overwrite them. */
  public void decode(Span sums, int inputs, Span result) {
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
