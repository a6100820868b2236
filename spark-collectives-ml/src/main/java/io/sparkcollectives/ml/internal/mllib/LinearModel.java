package io.sparkcollectives.ml.internal.mllib;

import io.sparkcollectives.ml.internal.rows.Rows;
import io.sparkcollectives.ml.internal.rows.UsedColumns;
import java.io.Serializable;
import java.util.Arrays;
import org.apache.spark.ml.linalg.SparseMatrix;
import org.apache.spark.ml.linalg.SparseVector;

/**
 * A trained linear model, from which {@link MllibLinearModels} builds MLlib's. A multinomial one
 * has a set of coefficients for each class.
 *
 * @param coefficients a table with a row for each used column, and a value for each set
 * @param intercepts one for each set
 * @param history the objective at the start and after each iteration
 */
public record LinearModel(
    UsedColumns columns, double[] coefficients, double[] intercepts, double[] history)
    implements Serializable {
  /** A model whose coefficients are all 0. */
  public static LinearModel constant(Rows rows, double... intercepts) {
    return new LinearModel(
        rows.usedColumns(),
        new double[rows.tableLength(intercepts.length, "sets of coefficients")],
        intercepts,
        new double[1]);
  }

  /** The coefficients of a model with one set, for all input columns. */
  SparseVector vector() {
    SparseMatrix row = matrix();
    return new SparseVector(row.numCols(), row.rowIndices(), row.values());
  }

  /** The coefficients for all input columns, with a row for each set. */
  SparseMatrix matrix() {
    int sets = intercepts.length;
    int[] inputIndices = columns.used().stream().toArray();
    double[] values = new double[(int) Arrays.stream(coefficients).filter(x -> x != 0).count()];
    int[] indices = new int[values.length];
    int[] starts = new int[sets + 1];
    for (int c = 0, count = 0; c < sets; starts[++c] = count) {
      for (int j = 0; j < inputIndices.length; j++) {
        if (coefficients[j * sets + c] != 0) {
          indices[count] = inputIndices[j];
          values[count++] = coefficients[j * sets + c];
        }
      }
    }
    return new SparseMatrix(sets, columns.inputWidth(), starts, indices, values, true);
  }
}
