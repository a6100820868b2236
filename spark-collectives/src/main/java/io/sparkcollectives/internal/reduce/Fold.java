package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.Span;
import io.sparkcollectives.internal.rows.RowVector;
import java.io.Serializable;

/** Folds the items of one partition into a vector. */
public interface Fold<T> {
  void add(T item) throws Exception;

  /** Called once, after at least one item. */
  RowVector result();

  /** Makes a fold on an executor. */
  interface Factory<T> extends Serializable {
    Fold<T> create();

    /** Hands back a fold's dense result, which has been merged and is not read again. */
    default void recycle(Span result) {}
  }
}
