package io.sparkcollectives.ml.internal.solve;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.rows.CovarianceProducts;
import io.sparkcollectives.ml.internal.rows.Moments;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.io.Serializable;
import java.util.Arrays;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Principal components. Rank 0 finds the eigenvectors, and asks all ranks for the products with the
 * covariance that it needs.
 */
public record PcaSolver(int k) implements Solver {
  /** Up to here a full decomposition takes no time. */
  private static final int NARROW = 200;

  private static final int WIDEST_MATRIX = 4096;

  /** About as many products as an iteration needs on real data. */
  private static final int PRODUCTS = 30;

  /** After so many iterations the covariance is decomposed whole, if it is narrow enough. */
  private static final int ITERATIONS = 100;

  private static final int ITERATIONS_IF_WIDE = 1000;

  /**
   * The components, from the largest on.
   *
   * @param shares of the total variance
   */
  public record Result(double[][] components, double[] shares) implements Serializable {}

  @Override
  public Result solve(Rows rows) {
    int width = rows.width();
    require(
        k <= width,
        "k is %d, but column '%s' has vectors of length %d; expected at most that.",
        k,
        rows.input().features().name(),
        width);
    require(rows.count() > 1, "The dataset has 1 row; a covariance needs at least 2.");
    Moments moments = rows.moments();
    double[] deviations =
        IntStream.range(0, width).mapToDouble(j -> Math.sqrt(moments.variance(j))).toArray();
    boolean whole = width <= NARROW || (width <= WIDEST_MATRIX && 4 * k > width);
    Lapack.Eigenpairs pairs = whole ? null : iterate(rows, deviations);
    if (whole || rows.comm().max(pairs == null ? 0L : 1L) == 0) {
      require(
          width <= WIDEST_MATRIX,
          "PCA of column '%s' has not converged in %d iterations, because many of its largest variances are nearly equal. Choose another k, or use at most %d columns, which are decomposed exactly.",
          rows.input().features().name(),
          ITERATIONS_IF_WIDE,
          WIDEST_MATRIX);
      pairs = decompose(rows);
    }
    if (pairs == null) {
      return new Result(new double[0][], new double[0]);
    }
    Stream.of(pairs.vectors()).forEach(PcaSolver::turnUpright);
    double total = Loops.dot(deviations, deviations);
    return new Result(
        pairs.vectors(),
        Arrays.stream(pairs.values()).map(value -> Math.max(0, value) / total).toArray());
  }

  /** Null on the ranks but 0. */
  private Lapack.@Nullable Eigenpairs decompose(Rows rows) {
    int width = rows.width();
    rows.reserve(width * (1.5 * width + k), "Decomposing its covariance");
    double[] triangle = CovarianceProducts.triangle(rows);
    rows.log("decomposing the covariance");
    return rows.comm().rank() == 0
        ? Lapack.largest(width, k, (i, j) -> triangle[CovarianceProducts.index(i, j)])
        : null;
  }

  /** The eigenpairs on rank 0 if the iteration has converged, and else null. */
  private Lapack.@Nullable Eigenpairs iterate(Rows rows, double[] deviations) {
    Communicator comm = rows.comm();
    double width = rows.width();
    int size = Subspace.size(k, rows.width());
    double vectors = 8.0 * rows.lengthFor(size, "directions");
    double toForm = (double) rows.entries() * rows.entries() / rows.count();
    boolean formed =
        width <= WIDEST_MATRIX
            && toForm + 2.0 * PRODUCTS * size * width * width
                < 4.0 * PRODUCTS * size * rows.entries();
    rows.reserve(
        vectors + (formed ? width * width * (0.5 + 1.0 / comm.size()) : 0),
        "Finding " + k + " components");
    CovarianceProducts.Term term =
        formed ? CovarianceProducts.fromMatrix(rows) : CovarianceProducts.fromRows(rows);
    if (comm.rank() > 0) {
      for (long count = comm.max(0L); count > 0; count = comm.max(0L)) {
        multiply(comm, term, new double[rows.width() * (int) count], (int) count);
      }
      return null;
    }
    UnaryOperator<double[][]> product =
        given -> {
          int count = (int) comm.max((long) given.length);
          double[] sums = multiply(comm, term, Loops.asColumns(given), count);
          double[][] images = new double[count][rows.width()];
          for (int i = 0; i < sums.length; i++) {
            images[i % count][i / count] = sums[i];
          }
          return images;
        };
    Lapack.Eigenpairs pairs =
        new Subspace(product, deviations, k)
            .solve(width <= WIDEST_MATRIX ? ITERATIONS : ITERATIONS_IF_WIDE, rows::log);
    comm.max(0L);
    return pairs;
  }

  private static double[] multiply(
      Communicator comm, CovarianceProducts.Term term, double[] matrix, int count) {
    double[] sums = new double[matrix.length];
    comm.broadcast(Tensor.of(matrix), 0);
    term.add(matrix, count, sums);
    comm.reduce(Tensor.of(sums), ReduceOp.SUM, 0);
    return sums;
  }

  /** Makes the largest entry positive, as the sign is otherwise arbitrary. */
  private static void turnUpright(double[] vector) {
    Loops.scale(
        Math.signum(Arrays.stream(vector).reduce(0, (a, b) -> Math.abs(b) > Math.abs(a) ? b : a)),
        vector);
  }
}
