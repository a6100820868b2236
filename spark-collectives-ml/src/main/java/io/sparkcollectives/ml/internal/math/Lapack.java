package io.sparkcollectives.ml.internal.math;

import dev.ludovic.netlib.lapack.LAPACK;
import java.io.Serializable;
import java.util.Comparator;
import java.util.Optional;
import java.util.function.ToDoubleBiFunction;
import java.util.stream.IntStream;
import org.netlib.util.intW;

/** Spark's LAPACK, one call at a time: its Java fallback keeps state in static fields. */
public final class Lapack {
  private Lapack() {}

  /** Eigenvalues in descending order, with a unit eigenvector for each. */
  public record Eigenpairs(double[] values, double[][] vectors) implements Serializable {}

  /** The k largest eigenpairs of a symmetric n × n matrix. Only entries with j ≤ i are read. */
  public static synchronized Eigenpairs largestEigenpairs(
      int n, int k, ToDoubleBiFunction<Integer, Integer> entry) {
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

  /** The Cholesky factor of a packed triangle. Empty if the matrix is numerically singular. */
  public static synchronized Optional<double[]> cholesky(double[] triangle, int n) {
    double[] factor = triangle.clone();
    intW status = new intW(0);
    LAPACK.getInstance().dpptrf("U", n, factor, status);
    boolean regular =
        status.val == 0
            && IntStream.range(0, n)
                .map(i -> VectorMath.packedIndex(i, i))
                .allMatch(at -> factor[at] * factor[at] > 1e-14 * triangle[at]);
    return regular ? Optional.of(factor) : Optional.empty();
  }

  /** Solves A·x = right, given the Cholesky factor of A. */
  public static synchronized double[] solve(double[] factor, double[] right) {
    double[] solution = right.clone();
    LAPACK.getInstance().dpptrs("U", right.length, 1, factor, solution, right.length, new intW(0));
    return solution;
  }

  /** The diagonal of the inverse of A, given its Cholesky factor, which is overwritten. */
  public static synchronized double[] diagonalOfInverse(double[] factor, int n) {
    LAPACK.getInstance().dpptri("U", n, factor, new intW(0));
    return IntStream.range(0, n).mapToDouble(i -> factor[VectorMath.packedIndex(i, i)]).toArray();
  }
}
