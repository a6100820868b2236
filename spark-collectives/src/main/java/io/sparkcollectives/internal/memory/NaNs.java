package io.sparkcollectives.internal.memory;

import java.util.Arrays;

/**
 * Turns every NaN into Java's own. Which of two NaNs an operation passes on depends on the CPU and
 * on how the JIT has ordered the operands, so ranks that compute the same sum could differ.
 *
 * <p>The JIT vectorises no loop with a branch. So a chunk is first tested as a whole: x - x is 0
 * only if x is finite.
 */
@SuppressWarnings("IdentityBinaryExpression")
final class NaNs {
  private static final float[] FLOAT_ZEROS = new float[Chunks.LENGTH];
  private static final double[] DOUBLE_ZEROS = new double[Chunks.LENGTH];

  private NaNs() {}

  static float canonical(float value) {
    return Float.isNaN(value) ? Float.NaN : value;
  }

  static void canonicalize(float[] values, float[] scratch, int n) {
    for (int i = 0; i < n; i++) {
      scratch[i] = values[i] - values[i];
    }
    if (!Arrays.equals(scratch, 0, n, FLOAT_ZEROS, 0, n)) {
      for (int i = 0; i < n; i++) {
        values[i] = canonical(values[i]);
      }
    }
  }

  static double canonical(double value) {
    return Double.isNaN(value) ? Double.NaN : value;
  }

  static void canonicalize(double[] values, double[] scratch, int n) {
    for (int i = 0; i < n; i++) {
      scratch[i] = values[i] - values[i];
    }
    if (!Arrays.equals(scratch, 0, n, DOUBLE_ZEROS, 0, n)) {
      for (int i = 0; i < n; i++) {
        values[i] = canonical(values[i]);
      }
    }
  }
}
