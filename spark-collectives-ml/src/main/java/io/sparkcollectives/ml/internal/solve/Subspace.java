package io.sparkcollectives.ml.internal.solve;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The largest eigenvectors of a covariance, by subspace iteration with Chebyshev filters (Zhou and
 * Saad, 2007). Each must converge relative to its own eigenvalue, and is then projected out, so a
 * column of a far larger scale hides none of the others.
 */
final class Subspace {
  private static final double TOLERANCE = 1e-9;

  private static final int MOST_DEGREE = 24;

  /**
   * A filter may grow one direction beyond the others by this much, or rounding would erase them.
   */
  private static final double MOST_GROWTH = 1e8;

  private final UnaryOperator<double[][]> covariance;
  private final double[] deviations;
  private final int k;
  private final Random random = new Random(1);
  private final List<double[]> found = new ArrayList<>();
  private final double[] values;
  private final double[] lastResiduals;

  /** Vectors beyond the k wanted speed up the convergence of those. */
  static int size(int k, int width) {
    return (int) Math.min(width, k + Math.max(14L, k / 2));
  }

  Subspace(UnaryOperator<double[][]> covariance, double[] deviations, int k) {
    this.covariance = covariance;
    this.deviations = deviations;
    this.k = k;
    this.values = new double[k];
    this.lastResiduals = new double[k];
    Arrays.fill(lastResiduals, Double.POSITIVE_INFINITY);
  }

  /** Null if some component has not converged after so many iterations. */
  Lapack.@Nullable Eigenpairs solve(int iterations, Consumer<String> log) {
    double[][] basis = new double[size(k, deviations.length)][deviations.length];
    for (int iteration = 1; ; iteration++) {
      orthonormalise(basis);
      double[][] left = basis;
      double[][] right = multiply(basis);
      Lapack.Eigenpairs ritz =
          Lapack.largest(basis.length, basis.length, (i, j) -> Loops.dot(left[i], right[j]));
      basis = rotate(left, ritz.vectors());
      double[][] images = rotate(right, ritz.vectors());
      int wanted = k - found.size();
      int done = accept(basis, images, ritz.values());
      log.accept(
          String.format(
              Locale.ROOT,
              "iteration %3d: %d of %d components, residual %.1e",
              iteration,
              found.size(),
              k,
              lastResiduals[Math.min(found.size(), k - 1)]));
      if (done == wanted) {
        return sorted();
      } else if (iteration == iterations) {
        return null;
      }
      double[] estimates = ritz.values();
      // Strictly below the wanted values, even where many are equal.
      double edge = Math.min(estimates[basis.length - 1], 0.999 * estimates[wanted - 1]);
      basis =
          filter(
              Arrays.copyOfRange(basis, done, basis.length),
              Arrays.copyOfRange(images, done, images.length),
              estimates[done],
              edge);
    }
  }

  /** Takes the leading vectors that have converged, or stall at the rounding error of a product. */
  private int accept(double[][] vectors, double[][] images, double[] estimates) {
    int wanted = k - found.size();
    int first = found.size();
    int done = 0;
    for (int c = 0; c < wanted; c++) {
      double[] rest = images[c].clone();
      Loops.addScaled(-estimates[c], vectors[c], rest);
      double residual = Loops.norm(rest);
      double noise =
          1e-12
              * Loops.norm(deviations)
              * Loops.dot(deviations, Arrays.stream(vectors[c]).map(Math::abs).toArray());
      // What is left of a large vector must also be small beside the last eigenvalue.
      double allowed =
          Math.min(
              TOLERANCE * estimates[c],
              1e-6 * Math.sqrt(Math.max(0, estimates[c] * estimates[wanted - 1])));
      boolean stalled = residual <= noise && residual > lastResiduals[first + c] / 2;
      lastResiduals[first + c] = residual;
      if (done == c && (stalled || residual <= allowed)) {
        values[first + c] = estimates[c];
        found.add(vectors[c]);
        done++;
      }
    }
    return done;
  }

  /** Damps the eigenvalues from 0 to the edge. */
  private double[][] filter(double[][] vectors, double[][] images, double largest, double edge) {
    if (!(edge > largest / MOST_GROWTH && edge > 0)) {
      return images;
    }
    double x = 2 * largest / edge - 1;
    double degree =
        Math.min(MOST_DEGREE, Math.log(MOST_GROWTH) / Math.log(x + Math.sqrt(x * x - 1)));
    double[][] before = vectors;
    double[][] now = images;
    for (int c = 0; c < now.length; c++) {
      Loops.scale(2 / edge, now[c]);
      Loops.addScaled(-1, before[c], now[c]);
    }
    for (int step = 2; step <= degree; step++) {
      double[][] next = multiply(now);
      for (int c = 0; c < next.length; c++) {
        Loops.scale(4 / edge, next[c]);
        Loops.addScaled(-2, now[c], next[c]);
        Loops.addScaled(-1, before[c], next[c]);
      }
      before = now;
      now = next;
    }
    return now;
  }

  private double[][] multiply(double[][] vectors) {
    double[][] images = covariance.apply(vectors);
    Stream.of(images).forEach(image -> projectOut(found, image));
    return images;
  }

  private static void projectOut(List<double[]> units, double[] vector) {
    units.forEach(unit -> Loops.addScaled(-Loops.dot(unit, vector), unit, vector));
  }

  private static double[][] rotate(double[][] vectors, double[][] rotation) {
    double[][] rotated = new double[vectors.length][vectors[0].length];
    for (int c = 0; c < rotated.length; c++) {
      for (int i = 0; i < vectors.length; i++) {
        Loops.addScaled(rotation[c][i], vectors[i], rotated[c]);
      }
    }
    return rotated;
  }

  /** Gram-Schmidt, repeated until a vector keeps its length. One that vanishes is drawn anew. */
  private void orthonormalise(double[][] basis) {
    List<double[]> units = new ArrayList<>(found);
    for (double[] vector : basis) {
      double before;
      double length = Loops.norm(vector);
      int rounds = 0;
      do {
        if (!(length > 1e-140 && length < 1e140) || ++rounds % 4 == 0) {
          Arrays.setAll(vector, j -> random.nextGaussian());
          length = Loops.norm(vector);
        }
        before = length;
        projectOut(units, vector);
        length = Loops.norm(vector);
      } while (length < before / 2);
      Loops.scale(1 / length, vector);
      units.add(vector);
    }
  }

  private Lapack.Eigenpairs sorted() {
    List<Integer> order =
        IntStream.range(0, k).boxed().sorted(Comparator.comparingDouble(c -> -values[c])).toList();
    return new Lapack.Eigenpairs(
        order.stream().mapToDouble(c -> values[c]).toArray(),
        order.stream().map(found::get).toArray(double[][]::new));
  }
}
