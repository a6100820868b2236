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
import io.sparkcollectives.internal.rows.RowVector;
import io.sparkcollectives.internal.util.JavaObjects;
import java.io.Serializable;
import java.util.Collections;
import java.util.Iterator;
import java.util.Objects;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** The fold of some partitions: its vector and how many items went into it, or why it failed. */
public record Partial(long items, RowVector vector, @Nullable Throwable error) {
  private record Header(long items, int length, boolean sparse, @Nullable Failure failure)
      implements Serializable {}

  /** The error is carried on to the gang, because Spark would retry it in a stage before. */
  static Partial failed(Throwable error) {
    return new Partial(0, new RowVector(0, null, Span.allocate(ElementType.INT8, 0)), error);
  }

  /** Nothing for an empty partition. */
  static <T> Iterator<Partial> of(Iterator<T> items, Fold.Factory<T> folds) {
    if (!items.hasNext()) {
      return Collections.emptyIterator();
    }
    Fold<T> fold = null;
    long count = 0;
    for (; items.hasNext(); count++) {
      T item = items.next();
      try {
        fold = fold == null ? folds.create() : fold;
        fold.add(item);
      } catch (Exception e) {
        return singletonIterator(failed(e));
      }
    }
    // The iterator lets go of the vector, or a task would hold it while it folds the next
    // partition.
    return Iterators.consumingIterator(
        Lists.newArrayList(new Partial(count, requireNonNull(fold).result(), null)).iterator());
  }

  boolean isNeeded() {
    return items > 0 || error != null;
  }

  Iterator<byte[]> write() {
    Failure failure =
        error == null
            ? null
            : Failure.thrown(Failure.Kind.FATAL, "An item could not be added", error);
    int[] indices = vector.indices();
    Iterator<byte[]> values = TensorBytes.write(vector.values().asTensor());
    return concat(
        singletonIterator(
            JavaObjects.write(new Header(items, vector.length(), indices != null, failure))),
        indices == null ? values : concat(TensorBytes.write(Tensor.of(indices)), values));
  }

  /** {@code admit} is told the length before the values take any memory. */
  static Partial read(Iterator<byte[]> chunks, IntConsumer admit) {
    Header header = JavaObjects.read(chunks.next(), Header.class);
    admit.accept(header.length());
    Throwable error = header.failure() == null ? null : header.failure().toException(null);
    int[] indices = header.sparse() ? TensorBytes.read(chunks).toIntArray() : null;
    return new Partial(
        header.items(),
        new RowVector(header.length(), indices, Span.of(TensorBytes.read(chunks))),
        error == null ? null : Objects.requireNonNullElse(error.getCause(), error));
  }
}
