package io.sparkcollectives.ml.internal.als;

/**
 * Solves symmetric systems that are too small to pay for a native call, and all where none can be
 * made.
 */
final class Cholesky {
  private Cholesky() {}

  /**
   * Solves A·x = b, or gives false if A is not positive definite.
   *
   * @param m rows of {@code stride} values. The first n have the lower triangle of A, and the next
   *     has b, which becomes x
   */
  static boolean solve(double[] m, int n, int stride) {
    // Taking b for one more row of A does the forward substitution.
    for (int j = 0; j < n; j++) {
      int row = j * stride;
      double pivot = m[row + j] - dot(m, row, row, j);
      if (!(pivot > 0)) {
        return false;
      }
      double inverse = 1 / Math.sqrt(pivot);
      m[row + j] = inverse;
      int i = j + 1;
      for (; i + 3 <= n; i += 4) {
        fourRows(m, i * stride, stride, row, j, inverse);
      }
      for (; i <= n; i++) {
        m[i * stride + j] = (m[i * stride + j] - dot(m, i * stride, row, j)) * inverse;
      }
    }
    int b = n * stride;
    for (int j = n - 1; j >= 0; j--) {
      double x = m[b + j] * m[j * stride + j];
      m[b + j] = x;
      for (int i = 0; i < j; i++) {
        m[b + i] -= x * m[j * stride + i];
      }
    }
    return true;
  }

  private static double dot(double[] m, int one, int other, int length) {
    double sum = 0;
    for (int i = 0; i < length; i++) {
      sum += m[one + i] * m[other + i];
    }
    return sum;
  }

  /** Finishes column j of four rows. Their four sums do not wait for each other. */
  private static void fourRows(double[] m, int first, int stride, int row, int j, double inverse) {
    int second = first + stride;
    int third = second + stride;
    int fourth = third + stride;
    double a = m[first + j];
    double b = m[second + j];
    double c = m[third + j];
    double d = m[fourth + j];
    for (int i = 0; i < j; i++) {
      double factor = m[row + i];
      a -= factor * m[first + i];
      b -= factor * m[second + i];
      c -= factor * m[third + i];
      d -= factor * m[fourth + i];
    }
    m[first + j] = a * inverse;
    m[second + j] = b * inverse;
    m[third + j] = c * inverse;
    m[fourth + j] = d * inverse;
  }
}
