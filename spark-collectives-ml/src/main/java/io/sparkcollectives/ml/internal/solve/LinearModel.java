package io.sparkcollectives.ml.internal.solve;

import io.sparkcollectives.ml.internal.rows.Columns;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.io.Serializable;

/**
 * What a linear solver has found.
 *
 * @param coefficients for each of the columns, one value for each intercept
 * @param history the objective at the start and after each iteration
 */
public record LinearModel(
    Columns columns, double[] coefficients, double[] intercepts, double[] history)
    implements Serializable {
  /** One that needs no training. */
  static LinearModel constant(Rows rows, double... intercepts) {
    return new LinearModel(
        rows.columns(),
        new double[rows.lengthFor(intercepts.length, "sets of coefficients")],
        intercepts,
        new double[1]);
  }
}
