package io.sparkcollectives.ml.internal.solve;

import io.sparkcollectives.ml.internal.rows.CovarianceProducts;
import io.sparkcollectives.ml.internal.rows.Moments;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.spi.Rank;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * Least squares from the covariance of the standardized features: by Cholesky, or by quasi-Newton
 * with an L1 penalty or a singular matrix. An intercept is taken out by centring.
 */
final class NormalEquations {
  private final Rows rows;
  private final Penalty penalty;
  private final boolean fitIntercept;
  private final double labelScale;
  private final int width;
  private final double[] scales;

  /** Of the scaled features. */
  private final double[] means;

  private final double[] triangle;
  private final double[] right;
  private final double labelSquares;

  /** A collective call. */
  NormalEquations(Rows rows, Penalty penalty, boolean fitIntercept, double labelScale) {
    this.rows = rows;
    this.penalty = penalty;
    this.fitIntercept = fitIntercept;
    this.labelScale = labelScale;
    this.width = rows.width();
    Moments moments = rows.moments();
    rows.reserve((double) width * width, "Its normal equations");
    scales =
        IntStream.range(0, width)
            .mapToDouble(j -> moments.variance(j) > 0 ? 1 / Math.sqrt(moments.variance(j)) : 0)
            .toArray();
    means = IntStream.range(0, width).mapToDouble(j -> moments.mean(j) * scales[j]).toArray();
    triangle = CovarianceProducts.triangle(rows);
    right = CovarianceProducts.withLabel(rows);
    double uncentred = fitIntercept ? 0 : 1;
    double labelMean = moments.mean(width) / labelScale;
    labelSquares =
        moments.variance(width) / labelScale / labelScale + uncentred * labelMean * labelMean;
    for (int i = 0, at = 0; i < width; i++) {
      for (int j = 0; j <= i; j++, at++) {
        triangle[at] = triangle[at] * scales[i] * scales[j] + uncentred * means[i] * means[j];
      }
      // A constant feature's equation just says that its coefficient is 0.
      triangle[at - 1] += scales[i] > 0 ? penalty.l2(scales[i]) : 1;
      right[i] = right[i] * scales[i] / labelScale + uncentred * means[i] * labelMean;
    }
  }

  /** Only rank 0 does the work. */
  LeastSquaresSolver.Result solve(Stopping stopping) {
    if (rows.comm().rank() > 0) {
      return result(new double[width], new double[1], new double[1]);
    }
    Optional<double[]> factor =
        penalty.l1() > 0 ? Optional.empty() : Lapack.factor(triangle, width);
    if (factor.isPresent()) {
      rows.log("solved the normal equations");
      return result(
          Lapack.solve(factor.get(), right), new double[1], inverseDiagonal(factor.get()));
    }
    double[] l1 = penalty.l1() > 0 ? Arrays.stream(scales).map(penalty::l1).toArray() : null;
    QuasiNewton search = new QuasiNewton(this::evaluate, own -> own, new double[width], l1);
    double[] history = search.minimise(stopping, rows::log);
    return result(search.point(), history, new double[1]);
  }

  private double evaluate(double[] point, double[] gradient) {
    Rank.of(rows.comm()).checkAlive();
    for (int i = 0, at = 0; i < width; i++, at++) {
      double sum = 0;
      for (int j = 0; j < i; j++, at++) {
        sum += triangle[at] * point[j];
        gradient[j] += triangle[at] * point[i];
      }
      gradient[i] = sum + triangle[at] * point[i] - right[i];
    }
    return (labelSquares - Loops.dot(right, point) + Loops.dot(gradient, point)) / 2;
  }

  /** For the user's features, and then the intercept. A constant has no standard error. */
  private double[] inverseDiagonal(double[] factor) {
    boolean anyConstant =
        width < rows.columns().givenWidth() || Arrays.stream(scales).anyMatch(scale -> scale == 0);
    if (anyConstant && penalty.l2(0) == 0) {
      return new double[1];
    }
    double weight = rows.moments().weight();
    double ofIntercept = (1 + Loops.dot(means, Lapack.solve(factor, means))) / weight;
    double[] diagonal = Lapack.diagonalOfInverse(factor, width);
    Arrays.setAll(
        diagonal,
        j ->
            scales[j] > 0
                ? diagonal[j] * scales[j] * scales[j] / weight
                : Double.POSITIVE_INFINITY);
    return DoubleStream.concat(
            DoubleStream.of(rows.columns().expand(diagonal, Double.POSITIVE_INFINITY)),
            fitIntercept ? DoubleStream.of(ofIntercept) : DoubleStream.empty())
        .toArray();
  }

  private LeastSquaresSolver.Result result(
      double[] point, double[] history, double[] inverseDiagonal) {
    double[] intercept = {
      fitIntercept ? rows.moments().mean(width) - labelScale * Loops.dot(point, means) : 0
    };
    double[] coefficients =
        IntStream.range(0, width).mapToDouble(j -> point[j] * scales[j] * labelScale).toArray();
    return new LeastSquaresSolver.Result(
        new LinearModel(rows.columns(), coefficients, intercept, history), inverseDiagonal, true);
  }
}
