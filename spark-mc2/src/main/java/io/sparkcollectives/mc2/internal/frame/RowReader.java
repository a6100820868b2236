package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.spi.Checks;
import io.sparkcollectives.spi.Span;
import io.sparkcollectives.spi.spark.RowVector;
import io.sparkcollectives.spi.spark.VectorColumn;
import java.io.Serializable;
import org.apache.spark.sql.catalyst.InternalRow;

/** Finds the group and the input vector in the rows of an operator's input. */
record RowReader(
    GroupColumn groupColumn, int groupOrdinal, VectorColumn inputColumn, int inputOrdinal)
    implements Serializable {
  /** A row that waits for its result. */
  record Pending(InternalRow row, int group, Span x) {}

  Pending read(InternalRow row, Groups groups) {
    String key = groupColumn.read(row, groupOrdinal);
    int group = groups.indexOf(key);
    if (group < 0) {
      throw Checks.badArgument(
          "Column '%s' holds %s, a group with no weights; expected one of %s.",
          groupColumn.name(), key, groups.listed());
    }
    RowVector x = inputColumn.read(row, inputOrdinal);
    if (x.length() != groups.ks()[group]) {
      throw Checks.badArgument(
          "Column '%s' holds a vector of length %d; expected %d, the number of weight rows of group %s.",
          inputColumn.name(), x.length(), groups.ks()[group], key);
    }
    return new Pending(row, group, x.dense());
  }
}
