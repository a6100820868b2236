package io.sparkcollectives.ml.internal.fit;

import io.sparkcollectives.ml.internal.rows.Input;
import io.sparkcollectives.ml.internal.solve.LinearModel;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.ml.PredictorParams;
import org.apache.spark.ml.linalg.SparseMatrix;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.param.shared.HasWeightCol;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;

/** What the fits of the three linear models have in common. */
final class Labelled {
  private Labelled() {}

  static <E extends PredictorParams & HasWeightCol> Input input(
      E estimator, Dataset<?> data, Input.Use use) {
    return new Input(
        Fit.vectors(data, estimator.getFeaturesCol()),
        estimator.getLabelCol(),
        Fit.weightOf(estimator),
        use);
  }

  /** The rows as MLlib's summaries have them: with labels and weights as doubles. */
  static Dataset<?> forSummary(Dataset<?> data, Input input) {
    Dataset<?> cast = data;
    for (String name : List.of(input.label(), input.weight())) {
      if (List.of(data.columns()).contains(name)
          && !data.schema().apply(name).dataType().equals(DataTypes.DoubleType)) {
        StructField field = data.schema().apply(name);
        cast =
            cast.withColumn(
                name, cast.col(name).cast(DataTypes.DoubleType).as(name, field.metadata()));
      }
    }
    return cast;
  }

  /** A row for each intercept, with only the values that are not 0. */
  static SparseMatrix coefficients(LinearModel model) {
    int sets = model.intercepts().length;
    int[] numbers = model.columns().numbers();
    double[] table = model.coefficients();
    int[] starts = new int[sets + 1];
    int[] columns = new int[(int) Arrays.stream(table).filter(value -> value != 0).count()];
    double[] values = new double[columns.length];
    for (int c = 0, count = 0; c < sets; starts[++c] = count) {
      for (int j = 0; j < numbers.length; j++) {
        if (table[j * sets + c] != 0) {
          columns[count] = numbers[j];
          values[count++] = table[j * sets + c];
        }
      }
    }
    return new SparseMatrix(sets, model.columns().givenWidth(), starts, columns, values, true);
  }

  static SparseVector onlyCoefficients(LinearModel model) {
    SparseMatrix row = coefficients(model);
    return new SparseVector(row.numCols(), row.rowIndices(), row.values());
  }
}
