package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.Span;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/**
 * The columns that a fit reads, which arrive as (features, label, weight). The last two are
 * doubles.
 *
 * @param label its name; empty if there is none
 * @param weight its name; empty if all rows weigh 1
 */
public record Input(VectorColumn features, String label, String weight, Use use)
    implements Serializable {
  /** What the rows are for. */
  public enum Use {
    CLASSES,
    TWO_CLASSES,
    REGRESSION,
    EUCLIDEAN,
    /** The rows are scaled to length 1. */
    COSINE,
    /** Columns keep their numbers, even if no row uses them. */
    COMPONENTS
  }

  double label(InternalRow row) {
    double value = finite(row, 1, "label", label);
    if (use == Use.TWO_CLASSES && value != 0 && value != 1) {
      throw Checks.badArgument("The label column '%s' holds %s; expected 0 or 1.", label, value);
    } else if (use == Use.CLASSES
        && (value < 0 || value != (int) value || value == Integer.MAX_VALUE)) {
      throw Checks.badArgument(
          "The label column '%s' holds %s; expected the number of a class: 0, 1, 2 and so on.",
          label, value);
    }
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

  /** Checks a vector's values, and scales them if the use asks for it. */
  void prepare(Span vector, int @Nullable [] indices) {
    double[] values = (double[]) vector.array();
    int from = vector.offset();
    int to = from + vector.count();
    features.checkFinite(vector, indices);
    if (use == Use.COSINE) {
      double squares = 0;
      for (int i = from; i < to; i++) {
        squares += values[i] * values[i];
      }
      if (squares == 0) {
        throw Checks.badArgument(
            "Column '%s' holds a vector of zeros, which has no cosine distance.", features.name());
      }
      double factor = 1 / Math.sqrt(squares);
      for (int i = from; i < to; i++) {
        values[i] *= factor;
      }
    }
  }
}
