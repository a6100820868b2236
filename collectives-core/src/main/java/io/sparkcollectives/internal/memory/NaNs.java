package io.sparkcollectives.internal.memory;

import io.sparkcollectives.ScratchArrays;
import java.util.Arrays;

/**
 * Turns every NaN into Java's own. Which of two NaNs an operation passes on depends on the CPU and
 * on how the JIT has ordered the operands, so ranks that compute the same sum could differ.
 *
 * <p>The JIT vectorises no loop with a branch. So a chunk is first tested as a whole: its eighths
 * are added, and x - x is 0 only if x is finite. A false alarm, from an overflow or an unused part
 * of the chunk, costs only time.
 */
@SuppressWarnings("IdentityBinaryExpression")
final class NaNs {
  private static final int EIGHTH = ScratchArrays.LENGTH / 8;
  private static final float[] FLOAT_ZEROS = new float[EIGHTH];
  private static final double[] DOUBLE_ZEROS = new double[EIGHTH];

  private NaNs() {}

  /** Canonicalizes the first {@code n} values. Both arrays have the full scratch length. */
  static void canonicalize(float[] values, float[] scratch, int n) {
    if (n < EIGHTH / 2 || !isFinite(values, scratch)) {
      for (int i = 0; i < n; i++) {
        values[i] = Float.isNaN(values[i]) ? Float.NaN : values[i];
      }
    }
  }

  /** Canonicalizes the first {@code n} values. Both arrays have the full scratch length. */
  static void canonicalize(double[] values, double[] scratch, int n) {
    if (n < EIGHTH / 2 || !isFinite(values, scratch)) {
      for (int i = 0; i < n; i++) {
        values[i] = Double.isNaN(values[i]) ? Double.NaN : values[i];
      }
    }
  }

  private static boolean isFinite(float[] chunk, float[] scratch) {
    for (int i = 0; i < EIGHTH; i++) {
      float low = (chunk[i] + chunk[i + EIGHTH]) + (chunk[i + 2 * EIGHTH] + chunk[i + 3 * EIGHTH]);
      float high =
          (chunk[i + 4 * EIGHTH] + chunk[i + 5 * EIGHTH])
              + (chunk[i + 6 * EIGHTH] + chunk[i + 7 * EIGHTH]);
      float sum = low + high;
      scratch[i] = sum - sum;
    }
    return Arrays.equals(scratch, 0, EIGHTH, FLOAT_ZEROS, 0, EIGHTH);
  }

  private static boolean isFinite(double[] chunk, double[] scratch) {
    for (int i = 0; i < EIGHTH; i++) {
      double low = (chunk[i] + chunk[i + EIGHTH]) + (chunk[i + 2 * EIGHTH] + chunk[i + 3 * EIGHTH]);
      double high =
          (chunk[i + 4 * EIGHTH] + chunk[i + 5 * EIGHTH])
              + (chunk[i + 6 * EIGHTH] + chunk[i + 7 * EIGHTH]);
      double sum = low + high;
      scratch[i] = sum - sum;
    }
    return Arrays.equals(scratch, 0, EIGHTH, DOUBLE_ZEROS, 0, EIGHTH);
  }
}
