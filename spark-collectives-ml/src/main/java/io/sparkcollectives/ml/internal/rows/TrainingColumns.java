package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import org.apache.spark.ml.param.shared.HasFeaturesCol;
import org.apache.spark.ml.param.shared.HasLabelCol;
import org.apache.spark.ml.param.shared.HasWeightCol;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.functions;

/**
 * The columns of a dataset that a fit reads, and the checks of their values.
 *
 * @param label the column's name; empty if the fit has no label
 * @param weight the column's name; empty if all rows weigh 1
 */
public record TrainingColumns(VectorColumn features, String label, String weight, RowRules rules)
    implements Serializable {
  /** The columns that a supervised estimator's params name. */
  public static <E extends HasFeaturesCol & HasLabelCol & HasWeightCol> TrainingColumns labelled(
      E estimator, Dataset<?> data, RowRules rules) {
    VectorColumn features = features(data, estimator.getFeaturesCol());
    return new TrainingColumns(features, estimator.getLabelCol(), weightOf(estimator), rules);
  }

  /** Finds a column of vectors or numeric arrays, and refuses any other. */
  public static VectorColumn features(Dataset<?> data, String name) {
    return VectorColumn.of(
        name, Frames.typeOf(data, Frames.column(data, name, "The column of features")));
  }

  public static String weightOf(HasWeightCol estimator) {
    return estimator.isDefined(estimator.weightCol()) ? estimator.getWeightCol() : "";
  }

  /**
   * Selects what {@link Rows} reads: the features, the label and the weight as doubles, and room
   * for an id if the rows are numbered.
   */
  public Dataset<?> select(Dataset<?> data) {
    Column vectors = data.col(features.name());
    Column labels = label.isEmpty() ? functions.lit(0.0) : data.col(label).cast("double");
    Column weights = weight.isEmpty() ? functions.lit(1.0) : data.col(weight).cast("double");
    if (!rules.numbersRows()) {
      return data.select(vectors, labels, weights);
    } else if (rules.validationColumn().isEmpty()) {
      return data.select(vectors, labels, weights, functions.lit(0L));
    }
    Column heldOut = data.col(rules.validationColumn());
    return data.where(heldOut.isNotNull())
        .select(vectors, labels, weights, functions.when(heldOut, RowIds.HELD_OUT).otherwise(0L));
  }

  /** Evens out the selected rows over the ranks. */
  public Placement<InternalRow, InternalRow> placement(Dataset<?> selected) {
    Placement<InternalRow, InternalRow> even = Placement.even(selected.schema());
    return rules.numbersRows() ? RowIds.numberedBefore(even) : even;
  }

  double label(InternalRow row) {
    double value = finite(row, 1, "label", label);
    rules.checkLabel(label, value);
    return value;
  }

  double weight(InternalRow row) {
    double value = finite(row, 2, "weight", weight);
    if (value < 0) {
      throw Checks.badArgument(
          "The weight column '%s' holds %s; expected 0 or more.", weight, value);
    }
    return value;
  }

  private static double finite(InternalRow row, int ordinal, String role, String name) {
    if (row.isNullAt(ordinal) || !Double.isFinite(row.getDouble(ordinal))) {
      throw Checks.badArgument(
          "The %s column '%s' holds %s; expected a finite number.",
          role, name, row.isNullAt(ordinal) ? "null" : row.getDouble(ordinal));
    }
    return row.getDouble(ordinal);
  }
}
