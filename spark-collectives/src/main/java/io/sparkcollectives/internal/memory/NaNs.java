package io.sparkcollectives.internal.memory;

import java.util.Arrays;

/**
 * Turns every NaN into Java's own. Which of two NaNs an operation passes on depends on the CPU and
 * on how the JIT has ordered the operands, so ranks that compute the same sum could differ.
 *
 * <p>The JIT vectorises no loop with a branch. So a chunk is first tested as a whole: its quarters
 * are added, and x - x is 0 only if x is finite. A false alarm, from an overflow or an unused part
 * of the chunk, costs only time.
 */
@SuppressWarnings("IdentityBinaryExpression")
final class NaNs {
  private static final int QUARTER = Chunks.LENGTH / 4;
  private static final float[] FLOAT_ZEROS = new float[QUARTER];
  private static final double[] DOUBLE_ZEROS = new double[QUARTER];

  private NaNs() {}

  static float canonical(float value) {
    return Float.isNaN(value) ? Float.NaN : value;
  }

  /** Both arrays are whole chunks. */
  static void canonicalize(float[] values, float[] scratch, int n) {
    if (n < QUARTER || !isFinite(values, scratch)) {
      for (int i = 0; i < n; i++) {
        values[i] = canonical(values[i]);
      }
    }
  }

  static double canonical(double value) {
    return Double.isNaN(value) ? Double.NaN : value;
  }

  /** Both arrays are whole chunks. */
  static void canonicalize(double[] values, double[] scratch, int n) {
    if (n < QUARTER || !isFinite(values, scratch)) {
      for (int i = 0; i < n; i++) {
        values[i] = canonical(values[i]);
      }
    }
  }

  private static boolean isFinite(float[] chunk, float[] scratch) {
    for (int i = 0; i < QUARTER; i++) {
      float sum = chunk[i] + chunk[i + QUARTER] + chunk[i + 2 * QUARTER] + chunk[i + 3 * QUARTER];
      scratch[i] = sum - sum;
    }
    return Arrays.equals(scratch, 0, QUARTER, FLOAT_ZEROS, 0, QUARTER);
  }

  private static boolean isFinite(double[] chunk, double[] scratch) {
    for (int i = 0; i < QUARTER; i++) {
      double sum = chunk[i] + chunk[i + QUARTER] + chunk[i + 2 * QUARTER] + chunk[i + 3 * QUARTER];
      scratch[i] = sum - sum;
    }
    return Arrays.equals(scratch, 0, QUARTER, DOUBLE_ZEROS, 0, QUARTER);
  }
}
