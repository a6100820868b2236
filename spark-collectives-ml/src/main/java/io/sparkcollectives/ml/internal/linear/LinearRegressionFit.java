package io.sparkcollectives.ml.internal.linear;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.blas.Covariance;
import io.sparkcollectives.ml.internal.fit.GangEstimator.FitPlan;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.math.VectorMath;
import io.sparkcollectives.ml.internal.mllib.LinearModel;
import io.sparkcollectives.ml.internal.mllib.MllibLinearModels;
import io.sparkcollectives.ml.internal.mllib.MllibLinearModels.RegressionResult;
import io.sparkcollectives.ml.internal.rows.RowRules;
import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.ml.internal.rows.TrainingColumns;
import java.util.Locale;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.sql.Dataset;

/**
 * Plans a fit of linear regression with the squared error, by the normal equations or by L-BFGS.
 *
 * @param solver "auto", "normal" or "l-bfgs"
 */
public record LinearRegressionFit(LinearParams params, String solver)
    implements Trainer.Factory<RegressionResult> {
  private static final int MAX_NORMAL_WIDTH = 4096;

  public static FitPlan<?, LinearRegressionModel> plan(
      LinearRegression estimator, Dataset<?> data) {
    return new FitPlan<>(
        TrainingColumns.labelled(estimator, data, new RowRules.None()),
        new LinearRegressionFit(
            LinearParams.of(estimator, estimator.getElasticNetParam()),
            estimator.getSolver().toLowerCase(Locale.ROOT)),
        (result, vectors) -> MllibLinearModels.regression(estimator, result, vectors));
  }

  @Override
  public Trainer<?, RegressionResult> create(Rows rows) {
    int features = rows.usedColumns().inputWidth();
    require(
        features <= MAX_NORMAL_WIDTH || !solver.equals("normal"),
        "solver is normal, but column '%s' has %,d features; expected at most %,d, or the solver l-bfgs.",
        rows.columns().features().name(),
        features,
        MAX_NORMAL_WIDTH);
    boolean normal = features <= MAX_NORMAL_WIDTH && !solver.equals("l-bfgs");
    Covariance.Moments moments = rows.moments();
    double mean = moments.mean(rows.width());
    double deviation =
        normal ? Math.sqrt(moments.variance(rows.width())) : moments.deviation(rows.width());
    if (deviation == 0 && (params.fitIntercept() || mean == 0)) {
      rows.log(
          "All rows have the same label, so the coefficients are 0 and the intercept is that label.");
      return new Trainer.Direct<>(
          () -> new RegressionResult(LinearModel.constant(rows, mean), new double[1], normal));
    }
    require(
        deviation > 0 || !params.hasPenalty(),
        "The standard deviation of the label is zero, so a model without an intercept cannot be regularized.");
    double scale = deviation > 0 ? deviation : Math.abs(mean);
    LinearParams scaled = params.forLabelScale(scale);
    if (normal) {
      return new NormalEquations(rows, scaled, scale).trainer();
    }
    // With the label centred like the features, the best intercept is 0 and need not be trained.
    double centre = params.fitIntercept() ? mean : 0;
    return new LinearObjective(rows, RowLoss.squared(centre, scale), scaled, null)
        .trainer(
            params.l1() > 0,
            model -> {
              VectorMath.scale(scale, model.coefficients());
              model.intercepts()[0] = centre + scale * model.intercepts()[0];
              return new RegressionResult(model, new double[1], false);
            });
  }
}
