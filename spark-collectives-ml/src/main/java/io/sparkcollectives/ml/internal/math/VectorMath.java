package io.sparkcollectives.ml.internal.math;

/** Vector arithmetic with the same bits on every JVM, so that ranks that repeat it agree. */
public final class VectorMath {
  private VectorMath() {}

  /** Keeps four partial sums, so that an addition need not wait for the one before. */
  public static double dot(double[] a, double[] b) {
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

  public static double norm(double[] values) {
    return Math.sqrt(dot(values, values));
  }

  public static void addScaled(double factor, double[] values, double[] sums) {
    for (int i = 0; i < sums.length; i++) {
      sums[i] += factor * values[i];
    }
  }

  public static void scale(double factor, double[] values) {
    for (int i = 0; i < values.length; i++) {
      values[i] *= factor;
    }
  }

  /** The position of (i, j), with j ≤ i, in a lower triangle that is packed row by row. */
  public static int packedIndex(int i, int j) {
    return (int) (i * (i + 1L) / 2 + j);
  }

  /** Returns a row-major matrix whose columns are the vectors. */
  public static double[] asColumns(double[][] vectors) {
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
