package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.Span;
import java.io.Serializable;

/**
 * What an estimator asks of its rows beyond finite values. Fits share a gang only if their rules
 * are equal, so implement this with an enum or a record.
 */
public interface RowRules extends Serializable {
  /** Takes any finite label, and the vectors as they are. */
  record None() implements RowRules {}

  /** Throws if the estimator cannot take this label. */
  default void checkLabel(String column, double label) {}

  /** Checks or changes the stored values of one vector, in place, as they are read. */
  default void prepare(String column, Span values) {}

  /** Whether columns that no sparse row uses must stay in the blocks. */
  default boolean keepsUnusedColumns() {
    return false;
  }
}
