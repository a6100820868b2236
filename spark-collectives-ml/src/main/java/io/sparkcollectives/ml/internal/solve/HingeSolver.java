package io.sparkcollectives.ml.internal.solve;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ml.internal.rows.Rows;

/**
 * The linear support vector classifier.
 *
 * @param declaredClasses those in the label's metadata, or 0
 */
public record HingeSolver(
    Penalty penalty, boolean fitIntercept, Stopping stopping, int declaredClasses)
    implements Solver {
  @Override
  public LinearModel solve(Rows rows) {
    int classes = Classes.weights(rows, declaredClasses).length;
    require(
        classes == 2,
        "LinearSVC only supports binary classification, but the label column '%s' has %d %s.",
        rows.input().label(),
        classes,
        classes == 1 ? "class" : "classes");
    return new LinearObjective(
            rows,
            Loss.HINGE,
            1,
            penalty,
            fitIntercept ? LinearObjective.Intercept.FITTED : LinearObjective.Intercept.NONE)
        .minimise(new double[1], stopping, true);
  }
}
