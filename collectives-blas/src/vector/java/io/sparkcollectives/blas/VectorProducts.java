package io.sparkcollectives.blas;

import jdk.incubator.vector.DoubleVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorOperators;
import jdk.incubator.vector.VectorSpecies;

/**
 * Narrow products on the Vector API. A step takes four rows and two vectors, which fill the
 * registers of AVX2. Where fewer are left, the last row or vector is repeated.
 */
final class VectorProducts implements NarrowProducts {
  private static final VectorSpecies<Double> DOUBLES = DoubleVector.SPECIES_PREFERRED;
  private static final int LANES = DOUBLES.length();

  /**
   * The vectors' concrete class, for casts. A busy JIT compiles without a type profile, and without
   * such a cast it then emulates the store, which is ten times slower.
   */
  private static final Class<? extends DoubleVector> EXACT = DoubleVector.zero(DOUBLES).getClass();

  /** Where the JIT has no instructions for it, the Vector API is far slower than a plain loop. */
  VectorProducts() {
    if (IntVector.SPECIES_PREFERRED.length() < 8) {
      throw new UnsupportedOperationException("The processor has no vectors of 256 bits.");
    }
  }

  @Override
  public void multiply(
      double[] x, int from, int rows, int width, double[] vectors, int k, double[] products) {
    double[] dots = new double[8];
    int bound = DOUBLES.loopBound(width);
    for (int row = 0; row < rows; row += 4) {
      int[] starts = starts(from, row, rows, width);
      for (int c = 0; c < k; c += 2) {
        dots(x, starts, vectors, c * width, Math.min(c + 1, k - 1) * width, bound, dots);
        for (int r = 0; r < Math.min(4, rows - row); r++) {
          for (int v = c; v < Math.min(c + 2, k); v++) {
            double dot = dots[2 * r + v - c];
            for (int j = bound; j < width; j++) {
              dot += x[starts[r] + j] * vectors[v * width + j];
            }
            products[(row + r) * k + v] = dot;
          }
        }
      }
    }
  }

  private static DoubleVector load(double[] values, int at) {
    return EXACT.cast(DoubleVector.fromArray(DOUBLES, values, at));
  }

  private static int[] starts(int from, int row, int rows, int width) {
    int[] starts = new int[4];
    for (int r = 0; r < 4; r++) {
      starts[r] = from + Math.min(row + r, rows - 1) * width;
    }
    return starts;
  }

  private static void dots(
      double[] x, int[] starts, double[] vectors, int first, int second, int count, double[] dots) {
    int r0 = starts[0];
    int r1 = starts[1];
    int r2 = starts[2];
    int r3 = starts[3];
    DoubleVector a0 = DoubleVector.zero(DOUBLES);
    DoubleVector a1 = a0;
    DoubleVector a2 = a0;
    DoubleVector a3 = a0;
    DoubleVector b0 = a0;
    DoubleVector b1 = a0;
    DoubleVector b2 = a0;
    DoubleVector b3 = a0;
    for (int j = 0; j < count; j += LANES) {
      DoubleVector a = load(vectors, first + j);
      DoubleVector b = load(vectors, second + j);
      DoubleVector x0 = load(x, r0 + j);
      a0 = x0.fma(a, a0);
      b0 = x0.fma(b, b0);
      DoubleVector x1 = load(x, r1 + j);
      a1 = x1.fma(a, a1);
      b1 = x1.fma(b, b1);
      DoubleVector x2 = load(x, r2 + j);
      a2 = x2.fma(a, a2);
      b2 = x2.fma(b, b2);
      DoubleVector x3 = load(x, r3 + j);
      a3 = x3.fma(a, a3);
      b3 = x3.fma(b, b3);
    }
    dots[0] = EXACT.cast(a0).reduceLanes(VectorOperators.ADD);
    dots[1] = EXACT.cast(b0).reduceLanes(VectorOperators.ADD);
    dots[2] = EXACT.cast(a1).reduceLanes(VectorOperators.ADD);
    dots[3] = EXACT.cast(b1).reduceLanes(VectorOperators.ADD);
    dots[4] = EXACT.cast(a2).reduceLanes(VectorOperators.ADD);
    dots[5] = EXACT.cast(b2).reduceLanes(VectorOperators.ADD);
    dots[6] = EXACT.cast(a3).reduceLanes(VectorOperators.ADD);
    dots[7] = EXACT.cast(b3).reduceLanes(VectorOperators.ADD);
  }

  @Override
  public void addBack(
      double[] x, int from, int rows, int width, double[] factors, int k, double[] sums) {
    double[] scales = new double[8];
    int bound = DOUBLES.loopBound(width);
    for (int row = 0; row < rows; row += 4) {
      int[] starts = starts(from, row, rows, width);
      for (int c = 0; c < k; c += 2) {
        int second = Math.min(c + 1, k - 1);
        for (int r = 0; r < 4; r++) {
          scales[2 * r] = row + r < rows ? factors[(row + r) * k + c] : 0;
          scales[2 * r + 1] = row + r < rows ? factors[(row + r) * k + second] : 0;
          for (int j = bound; j < width; j++) {
            sums[c * width + j] += scales[2 * r] * x[starts[r] + j];
            sums[second * width + j] += second > c ? scales[2 * r + 1] * x[starts[r] + j] : 0;
          }
        }
        addRows(x, starts, scales, sums, c * width, second * width, bound);
      }
    }
  }

  /** Both sums are read before either is written, so {@code first} may equal {@code second}. */
  private static void addRows(
      double[] x, int[] starts, double[] factors, double[] sums, int first, int second, int count) {
    int r0 = starts[0];
    int r1 = starts[1];
    int r2 = starts[2];
    int r3 = starts[3];
    DoubleVector a0 = DoubleVector.broadcast(DOUBLES, factors[0]);
    DoubleVector b0 = DoubleVector.broadcast(DOUBLES, factors[1]);
    DoubleVector a1 = DoubleVector.broadcast(DOUBLES, factors[2]);
    DoubleVector b1 = DoubleVector.broadcast(DOUBLES, factors[3]);
    DoubleVector a2 = DoubleVector.broadcast(DOUBLES, factors[4]);
    DoubleVector b2 = DoubleVector.broadcast(DOUBLES, factors[5]);
    DoubleVector a3 = DoubleVector.broadcast(DOUBLES, factors[6]);
    DoubleVector b3 = DoubleVector.broadcast(DOUBLES, factors[7]);
    for (int j = 0; j < count; j += LANES) {
      DoubleVector x0 = load(x, r0 + j);
      DoubleVector x1 = load(x, r1 + j);
      DoubleVector x2 = load(x, r2 + j);
      DoubleVector x3 = load(x, r3 + j);
      DoubleVector a = load(sums, first + j);
      DoubleVector b = load(sums, second + j);
      EXACT.cast(x3.fma(a3, x2.fma(a2, x1.fma(a1, x0.fma(a0, a))))).intoArray(sums, first + j);
      EXACT.cast(x3.fma(b3, x2.fma(b2, x1.fma(b1, x0.fma(b0, b))))).intoArray(sums, second + j);
    }
  }
}
