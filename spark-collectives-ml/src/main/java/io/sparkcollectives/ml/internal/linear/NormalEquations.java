package io.sparkcollectives.ml.internal.linear;

import io.sparkcollectives.blas.Covariance;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.math.Lapack;
import io.sparkcollectives.ml.internal.math.VectorMath;
import io.sparkcollectives.ml.internal.mllib.LinearModel;
import io.sparkcollectives.ml.internal.mllib.MllibLinearModels.RegressionResult;
import io.sparkcollectives.ml.internal.rows.CovarianceProducts;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.util.Arrays;
import java.util.Optional;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * Solves least squares from the covariance of the standardized features: by Cholesky, or by
 * quasi-Newton steps if there is an L1 penalty or the matrix is singular. Centring removes the
 * intercept from the equations.
 */
final class NormalEquations implements SmoothObjective {
  private final Rows rows;
  private final LinearParams params;
  private final double labelScale;
  private final int width;
  private final double[] scales;

  /** The means of the scaled features. */
  private final double[] means;

  // The system is triangle · x = right, with the matrix as a packed lower triangle.
  private final double[] triangle;
  private final double[] right;
  private final double labelSquares;

  /** A collective call, which gives every rank the whole system. */
  NormalEquations(Rows rows, LinearParams params, double labelScale) {
    this.rows = rows;
    this.params = params;
    this.labelScale = labelScale;
    this.width = rows.width();
    Covariance.Moments moments = rows.moments();
    rows.reserveHeap((double) width * width, "Its normal equations");
    scales =
        IntStream.range(0, width)
            .mapToDouble(j -> moments.variance(j) > 0 ? 1 / Math.sqrt(moments.variance(j)) : 0)
            .toArray();
    means = IntStream.range(0, width).mapToDouble(j -> moments.mean(j) * scales[j]).toArray();
    CovarianceProducts covariance = new CovarianceProducts(rows);
    triangle = covariance.triangle();
    right = covariance.withLabel();
    double uncentred = params.fitIntercept() ? 0 : 1;
    double labelMean = moments.mean(width) / labelScale;
    labelSquares =
        moments.variance(width) / labelScale / labelScale + uncentred * labelMean * labelMean;
    for (int i = 0, at = 0; i < width; i++) {
      for (int j = 0; j <= i; j++, at++) {
        triangle[at] = triangle[at] * scales[i] * scales[j] + uncentred * means[i] * means[j];
      }
      // A constant feature's equation just says that its coefficient is 0.
      triangle[at - 1] += scales[i] > 0 ? params.l2(scales[i]) : 1;
      right[i] = right[i] * scales[i] / labelScale + uncentred * means[i] * labelMean;
    }
  }

  /** A collective call. Rank 0 alone uses LAPACK, but all ranks repeat quasi-Newton steps. */
  Trainer<?, RegressionResult> trainer() {
    boolean triesCholesky = params.l1() == 0 && rows.comm().rank() == 0;
    Optional<double[]> factor = triesCholesky ? Lapack.cholesky(triangle, width) : Optional.empty();
    if (rows.fromRankZero(factor::isPresent)) {
      return new Trainer.Direct<>(() -> factor.map(this::solve).orElse(null));
    }
    double[] l1 = params.l1() > 0 ? Arrays.stream(scales).map(params::l1).toArray() : null;
    return new QuasiNewtonTrainer<>(
        this, width, l1, params, (point, history) -> result(point, history, new double[1]));
  }

  private RegressionResult solve(double[] factor) {
    rows.log("solved the normal equations");
    return result(Lapack.solve(factor, right), new double[1], inverseDiagonal(factor));
  }

  @Override
  public double evaluate(double[] point, double[] gradient) {
    for (int i = 0, at = 0; i < width; i++, at++) {
      double sum = 0;
      for (int j = 0; j < i; j++, at++) {
        sum += triangle[at] * point[j];
        gradient[j] += triangle[at] * point[i];
      }
      gradient[i] = sum + triangle[at] * point[i] - right[i];
    }
    return (labelSquares - VectorMath.dot(right, point) + VectorMath.dot(gradient, point)) / 2;
  }

  /** The diagonal of (XᵀWX)⁻¹ for the input columns and the intercept. A constant gets infinity. */
  private double[] inverseDiagonal(double[] factor) {
    boolean anyConstant =
        width < rows.usedColumns().inputWidth()
            || Arrays.stream(scales).anyMatch(scale -> scale == 0);
    if (anyConstant && params.l2(0) == 0) {
      return new double[1];
    }
    double weight = rows.moments().weight();
    double ofIntercept = (1 + VectorMath.dot(means, Lapack.solve(factor, means))) / weight;
    double[] diagonal = Lapack.diagonalOfInverse(factor, width);
    for (int j = 0; j < width; j++) {
      diagonal[j] =
          scales[j] > 0 ? diagonal[j] * scales[j] * scales[j] / weight : Double.POSITIVE_INFINITY;
    }
    double[] all = rows.usedColumns().expand(diagonal, Double.POSITIVE_INFINITY);
    return params.fitIntercept()
        ? DoubleStream.concat(DoubleStream.of(all), DoubleStream.of(ofIntercept)).toArray()
        : all;
  }

  private RegressionResult result(double[] point, double[] history, double[] inverseDiagonal) {
    double intercept = rows.moments().mean(width) - labelScale * VectorMath.dot(point, means);
    double[] intercepts = {params.fitIntercept() ? intercept : 0};
    double[] coefficients =
        IntStream.range(0, width).mapToDouble(j -> point[j] * scales[j] * labelScale).toArray();
    LinearModel model = new LinearModel(rows.usedColumns(), coefficients, intercepts, history);
    return new RegressionResult(model, inverseDiagonal, true);
  }
}
