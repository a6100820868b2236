package io.sparkcollectives.ml.internal.solve;

import dev.ludovic.netlib.lapack.LAPACK;
import io.sparkcollectives.ml.internal.rows.CovarianceProducts;
import java.util.Comparator;
import java.util.Optional;
import java.util.function.ToDoubleBiFunction;
import java.util.stream.IntStream;
import org.netlib.util.intW;

/** Spark's LAPACK, one call at a time: its Java fallback keeps state in static fields. */
final class Lapack {
  private Lapack() {}

  /** Descending, with a unit vector for each. */
  record Eigenpairs(double[] values, double[][] vectors) {}

  /** The k largest of a symmetric matrix, whose entries (i, j) with j ≤ i the function gives. */
  static synchronized Eigenpairs largest(int n, int k, ToDoubleBiFunction<Integer, Integer> entry) {
    // With the large entries first, small eigenvalues keep their digits beside huge ones.
    int[] order =
        IntStream.range(0, n)
            .boxed()
            .sorted(Comparator.comparingDouble(i -> -entry.applyAsDouble(i, i)))
            .mapToInt(i -> i)
            .toArray();
    double[] matrix = new double[n * n];
    for (int j = 0; j < n; j++) {
      for (int i = j; i < n; i++) {
        matrix[j * n + i] =
            entry.applyAsDouble(Math.max(order[i], order[j]), Math.min(order[i], order[j]));
      }
    }
    double[] ascending = new double[n];
    double[] work = new double[66 * n];
    intW status = new intW(0);
    LAPACK.getInstance().dsyev("V", "L", n, matrix, n, ascending, work, work.length, status);
    if (status.val != 0) {
      throw new IllegalStateException(
          "LAPACK's dsyev did not converge: status " + status.val + ".");
    }
    Eigenpairs pairs = new Eigenpairs(new double[k], new double[k][n]);
    for (int c = 0; c < k; c++) {
      pairs.values[c] = ascending[n - 1 - c];
      for (int i = 0; i < n; i++) {
        pairs.vectors[c][order[i]] = matrix[(n - 1 - c) * n + i];
      }
    }
    return pairs;
  }

  /** Cholesky's factor of a lower triangle; empty if the matrix is singular within its rounding. */
  static synchronized Optional<double[]> factor(double[] triangle, int n) {
    double[] factor = triangle.clone();
    intW status = new intW(0);
    LAPACK.getInstance().dpptrf("U", n, factor, status);
    boolean regular =
        status.val == 0
            && IntStream.range(0, n)
                .map(i -> CovarianceProducts.index(i, i))
                .allMatch(at -> factor[at] * factor[at] > 1e-14 * triangle[at]);
    return regular ? Optional.of(factor) : Optional.empty();
  }

  static synchronized double[] solve(double[] factor, double[] right) {
    double[] solution = right.clone();
    LAPACK.getInstance().dpptrs("U", right.length, 1, factor, solution, right.length, new intW(0));
    return solution;
  }

  /** Overwrites the factor. */
  static synchronized double[] diagonalOfInverse(double[] factor, int n) {
    LAPACK.getInstance().dpptri("U", n, factor, new intW(0));
    return IntStream.range(0, n).mapToDouble(i -> factor[CovarianceProducts.index(i, i)]).toArray();
  }
}
