package io.sparkcollectives.ml.internal.solve;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ml.internal.rows.Moments;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.io.Serializable;

/**
 * Linear regression, by the normal equations or by L-BFGS.
 *
 * @param method "auto", "normal" or "l-bfgs"
 */
public record LeastSquaresSolver(
    Penalty penalty, boolean fitIntercept, Stopping stopping, String method) implements Solver {
  private static final int MOST_FOR_NORMAL = 4096;

  /**
   * The model, and what its summary needs.
   *
   * @param inverseDiagonal of XᵀWX, for the standard errors; just 0 where there are none
   * @param normal whether the normal equations gave it
   */
  public record Result(LinearModel model, double[] inverseDiagonal, boolean normal)
      implements Serializable {}

  @Override
  public Result solve(Rows rows) {
    int features = rows.columns().givenWidth();
    require(
        features <= MOST_FOR_NORMAL || !method.equals("normal"),
        "solver is normal, but column '%s' has %,d features; expected at most %,d, or the solver l-bfgs.",
        rows.input().features().name(),
        features,
        MOST_FOR_NORMAL);
    boolean normal = features <= MOST_FOR_NORMAL && !method.equals("l-bfgs");
    Moments moments = rows.moments();
    double mean = moments.mean(rows.width());
    double deviation =
        normal ? Math.sqrt(moments.variance(rows.width())) : moments.deviation(rows.width());
    if (deviation == 0 && (fitIntercept || mean == 0)) {
      rows.log(
          "All rows have the same label, so the coefficients are 0 and the intercept is that label.");
      return new Result(LinearModel.constant(rows, mean), new double[1], normal);
    }
    require(
        deviation > 0 || penalty.isNone(),
        "The standard deviation of the label is zero, so a model without an intercept cannot be regularized.");
    // As in glmnet the label is scaled too, and the penalty with it.
    double scale = deviation > 0 ? deviation : Math.abs(mean);
    if (normal) {
      return new NormalEquations(rows, penalty.over(scale), fitIntercept, scale).solve(stopping);
    }
    double centre = fitIntercept ? mean : 0;
    LinearModel model =
        new LinearObjective(
                rows,
                Loss.squared(centre, scale),
                1,
                penalty.over(scale),
                fitIntercept ? LinearObjective.Intercept.IMPLIED : LinearObjective.Intercept.NONE)
            .minimise(new double[1], stopping, penalty.l1() > 0);
    Loops.scale(scale, model.coefficients());
    model.intercepts()[0] = centre + scale * model.intercepts()[0];
    return new Result(model, new double[1], false);
  }
}
