package io.sparkcollectives.ml.internal.solve;

/** Arithmetic on arrays, with the same bits on every JVM, so that ranks that repeat it agree. */
final class Loops {
  private Loops() {}

  /** Four sums at once, because each addition would otherwise wait for the one before. */
  static double dot(double[] a, double[] b) {
    double s0 = 0;
    double s1 = 0;
    double s2 = 0;
    double s3 = 0;
    int i = 0;
    for (; i + 3 < a.length; i += 4) {
      s0 += a[i] * b[i];
      s1 += a[i + 1] * b[i + 1];
      s2 += a[i + 2] * b[i + 2];
      s3 += a[i + 3] * b[i + 3];
    }
    for (; i < a.length; i++) {
      s0 += a[i] * b[i];
    }
    return s0 + s1 + s2 + s3;
  }

  static double norm(double[] values) {
    return Math.sqrt(dot(values, values));
  }

  static void addScaled(double factor, double[] values, double[] sums) {
    for (int i = 0; i < sums.length; i++) {
      sums[i] += factor * values[i];
    }
  }

  static void scale(double factor, double[] values) {
    for (int i = 0; i < values.length; i++) {
      values[i] *= factor;
    }
  }

  /** The vectors as the columns of a row-major matrix. */
  static double[] asColumns(double[][] vectors) {
    int k = vectors.length;
    double[] matrix = new double[k * vectors[0].length];
    for (int j = 0; j < vectors[0].length; j++) {
      for (int c = 0; c < k; c++) {
        matrix[j * k + c] = vectors[c][j];
      }
    }
    return matrix;
  }
}
