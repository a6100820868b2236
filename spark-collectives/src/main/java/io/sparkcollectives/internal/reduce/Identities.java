package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Arithmetic;
import java.util.Arrays;

/** The values that the built-in reducers leave unchanged. */
public final class Identities {
  private Identities() {}

  /** {@code type} is INT64 or FLOAT64. */
  public static Tensor of(ReduceOp op, ElementType type, int length) {
    Arithmetic arithmetic = Arithmetic.of(op, type);
    double identity =
        switch (arithmetic) {
          case SUM, BOR, BXOR -> 0;
          case PROD -> 1;
          case MIN -> Double.POSITIVE_INFINITY;
          case MAX -> Double.NEGATIVE_INFINITY;
          case BAND -> -1;
        };
    if (type == ElementType.INT64) {
      long[] values = new long[length];
      Arrays.fill(values, (long) identity); // The infinities become the extreme longs.
      return Tensor.of(values);
    }
    double[] values = new double[length];
    Arrays.fill(values, identity);
    return Tensor.of(values);
  }
}
