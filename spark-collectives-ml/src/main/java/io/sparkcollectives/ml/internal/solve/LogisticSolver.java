package io.sparkcollectives.ml.internal.solve;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ml.internal.rows.Rows;
import java.io.Serializable;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Binomial and multinomial logistic regression.
 *
 * @param family "auto", "binomial" or "multinomial"
 * @param declaredClasses those in the label's metadata, or 0
 * @param thresholds how many the estimator has, or 0
 */
public record LogisticSolver(
    Penalty penalty,
    boolean fitIntercept,
    Stopping stopping,
    String family,
    int declaredClasses,
    int thresholds)
    implements Solver {
  public record Result(LinearModel model, int classes, boolean multinomial)
      implements Serializable {}

  @Override
  public Result solve(Rows rows) {
    double[] weights = Classes.weights(rows, declaredClasses);
    int classes = weights.length;
    require(
        classes <= 2 || !family.equals("binomial"),
        "family is binomial, but the label column '%s' has %d classes; expected 1 or 2.",
        rows.input().label(),
        classes);
    require(
        thresholds == 0 || thresholds == classes,
        "thresholds has %d values, but the label column '%s' has %d classes; expected one for each.",
        thresholds,
        rows.input().label(),
        classes);
    boolean multinomial = classes > 2 || family.equals("multinomial");
    int[] present = IntStream.range(0, classes).filter(c -> weights[c] > 0).toArray();
    if (fitIntercept && present.length == 1) {
      rows.log(
          "All rows have the same label, so the coefficients are 0 and the intercept is infinite.");
      double[] certain = new double[multinomial ? classes : 1];
      certain[multinomial ? present[0] : 0] =
          multinomial || present[0] == 1 ? Double.POSITIVE_INFINITY : Double.NEGATIVE_INFINITY;
      return new Result(LinearModel.constant(rows, certain), classes, multinomial);
    }
    double[] start =
        multinomial
            ? Arrays.stream(weights).map(Math::log1p).toArray()
            : new double[] {classes == 2 ? Math.log(weights[1] / weights[0]) : 0};
    if (multinomial) {
      centre(start, classes);
    }
    LinearModel model =
        new LinearObjective(
                rows,
                multinomial ? Loss.softmax(classes) : Loss.LOGISTIC,
                start.length,
                penalty,
                fitIntercept ? LinearObjective.Intercept.FITTED : LinearObjective.Intercept.NONE)
            .minimise(start, stopping, penalty.l1() > 0);
    // Adding the same to all classes changes no probability.
    if (multinomial) {
      centre(model.intercepts(), classes);
      if (penalty.isNone()) {
        centre(model.coefficients(), classes);
      }
    }
    return new Result(model, classes, multinomial);
  }

  private static void centre(double[] table, int classes) {
    for (int at = 0; at < table.length; at += classes) {
      double mean = Arrays.stream(table, at, at + classes).sum() / classes;
      for (int c = at; c < at + classes; c++) {
        table[c] -= mean;
      }
    }
  }
}
