package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.Span;
import io.sparkcollectives.internal.rows.VectorColumn.RowVector;
import java.io.Serializable;

/** Reduces the items of one partition to a vector. */
public interface VectorAggregator<T> {
  void add(T item) throws Exception;

  /** Gives the vector. It is called once, after at least one item was added. */
  RowVector result();

  /** Makes an aggregator for each partition, on the executor. */
  interface AggregatorFactory<T> extends Serializable {
    VectorAggregator<T> create();

    /** Takes back a dense result that has been merged, so that its array can be reused. */
    default void recycle(Span result) {}
  }
}
