package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.spi.Checks.require;

import io.sparkcollectives.spi.Checks;
import io.sparkcollectives.spi.spark.Frames;
import io.sparkcollectives.spi.spark.RowVector;
import io.sparkcollectives.spi.spark.VectorColumn;
import java.io.Serializable;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataType;
import org.jspecify.annotations.Nullable;

/**
 * A DataFrame of weights (group, row, values) or of biases (group, values). A bias counts as a
 * matrix of one row.
 *
 * @param role "weights" or "biases"
 */
record Parameters(String role, Dataset<Row> table, Reader reader) {
  /** Far above any model's width, and keeps the record of the rows seen small. */
  private static final int MAX_ROWS = 1 << 27;

  record Entry(String group, int row, RowVector values) {}

  /** {@code rowType} is null for biases. */
  record Reader(GroupColumn groups, VectorColumn values, @Nullable DataType rowType)
      implements Serializable {
    Entry read(InternalRow row) {
      String group = groups.read(row, 0);
      long index = 0;
      if (rowType != null) {
        Number given = row.isNullAt(2) ? null : (Number) row.get(2, rowType);
        if (given == null || given.longValue() < 0 || given.longValue() >= MAX_ROWS) {
          throw Checks.badArgument(
              "Column 'weights.row' holds %s for group %s; expected 0 to %d.",
              given, group, MAX_ROWS - 1);
        }
        index = given.longValue();
      }
      return new Entry(group, (int) index, values.read(row, 1));
    }
  }

  static Parameters weights(Dataset<Row> data) {
    Column row = Frames.column(data, "row", "A column of weights");
    DataType type = Frames.typeOf(data, row);
    require(
        GroupColumn.isInteger(type),
        "Column 'weights.row' is %s; expected integers.",
        type.catalogString());
    return of("weights", data, row);
  }

  static Parameters biases(Dataset<Row> data) {
    return of("biases", data, null);
  }

  private static Parameters of(String role, Dataset<Row> data, @Nullable Column row) {
    Column group = Frames.column(data, "group", "A column of " + role);
    Column values = Frames.column(data, "values", "A column of " + role);
    Reader reader =
        new Reader(
            new GroupColumn(role + ".group", Frames.typeOf(data, group)),
            VectorColumn.of(role + ".values", Frames.typeOf(data, values)),
            row == null ? null : Frames.typeOf(data, row));
    return new Parameters(
        role, row == null ? data.select(group, values) : data.select(group, values, row), reader);
  }
}
