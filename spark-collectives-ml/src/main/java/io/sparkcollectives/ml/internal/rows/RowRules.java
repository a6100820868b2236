package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.Span;
import java.io.Serializable;
import java.util.Iterator;
import java.util.function.Consumer;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * What an estimator asks of its rows . Fits share a gang only if their rules are equal, so
 * implement this with an enum or a record.
 */
public interface RowRules extends Serializable {
  /** Takes any finite label, and the vectors as they are. */
  record None() implements RowRules {}

  /** Throws if the estimator cannot take this label. */
  default void checkLabel(String column, double label) {}

  /**
   * Checks a rank's selected rows, and packs them. Gives the length of the vectors, or -1 if there
   * are no rows.
   */
  default int read(Iterator<InternalRow> rows, TrainingColumns columns, Consumer<RowBlock> output) {
    return RowBlockReader.readAll(rows, columns, output);
  }

  /** Checks or changes the stored values of one vector, in place, as they are read. */
  default void prepare(String column, Span values) {}

  /** Whether columns that no sparse row uses must stay in the blocks. */
  default boolean keepsUnusedColumns() {
    return false;
  }

  /** Whether each row gets {@link RowIds an id}. Such rows keep their order, also at weight 0. */
  default boolean numbersRows() {
    return false;
  }

  /** The boolean column that holds numbered rows out of training; empty if there is none. */
  default String validationColumn() {
    return "";
  }
}
