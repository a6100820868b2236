package io.sparkcollectives.internal.reduce;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import com.google.common.collect.Lists;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.objects.TensorBytes;
import io.sparkcollectives.internal.rows.VectorColumn.RowVector;
import io.sparkcollectives.internal.util.JavaObjects;
import java.io.Serializable;
import java.util.Collections;
import java.util.Iterator;
import java.util.Objects;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** The result of reducing some partitions: a vector and its number of items, or an error. */
public record PartialResult(long items, RowVector vector, @Nullable Throwable error) {
  private record ResultHeader(long items, int length, boolean sparse, @Nullable Failure failure)
      implements Serializable {}

  /** Carries an error on to the gang, because Spark would retry it in an earlier stage. */
  static PartialResult failed(Throwable error) {
    return new PartialResult(0, new RowVector(0, null, Span.allocate(ElementType.INT8, 0)), error);
  }

  /** Reduces a partition to one result, or to none if it is empty. */
  static <T> Iterator<PartialResult> of(
      Iterator<T> items, VectorAggregator.AggregatorFactory<T> aggregators) {
    if (!items.hasNext()) {
      return Collections.emptyIterator();
    }
    VectorAggregator<T> aggregator = null;
    long count = 0;
    for (; items.hasNext(); count++) {
      T item = items.next();
      try {
        aggregator = aggregator == null ? aggregators.create() : aggregator;
        aggregator.add(item);
      } catch (Exception e) {
        return singletonIterator(failed(e));
      }
    }
    // The iterator drops the vector once it is read, so that the task can free it early.
    PartialResult result = new PartialResult(count, requireNonNull(aggregator).result(), null);
    return Iterators.consumingIterator(Lists.newArrayList(result).iterator());
  }

  boolean isNeeded() {
    return items > 0 || error != null;
  }

  /** Serializes this as chunks: a header, the indices if it is sparse, and the values. */
  Iterator<byte[]> write() {
    Failure failure =
        error == null
            ? null
            : Failure.thrown(Failure.Kind.FATAL, "An item could not be added", error);
    int[] indices = vector.indices();
    Iterator<byte[]> values = TensorBytes.write(vector.values().asTensor());
    return concat(
        singletonIterator(
            JavaObjects.write(new ResultHeader(items, vector.length(), indices != null, failure))),
        indices == null ? values : concat(TensorBytes.write(Tensor.of(indices)), values));
  }

  /** Reads what {@link #write} gave. {@code reserve} gets the length before it is allocated. */
  static PartialResult read(Iterator<byte[]> chunks, IntConsumer reserve) {
    ResultHeader header = JavaObjects.read(chunks.next(), ResultHeader.class);
    reserve.accept(header.length());
    Throwable error = header.failure() == null ? null : header.failure().toException(null);
    int[] indices = header.sparse() ? TensorBytes.read(chunks).toIntArray() : null;
    return new PartialResult(
        header.items(),
        new RowVector(header.length(), indices, Span.of(TensorBytes.read(chunks))),
        error == null ? null : Objects.requireNonNullElse(error.getCause(), error));
  }
}
