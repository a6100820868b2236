package io.sparkcollectives.internal.reduce;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.util.JavaObjects;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.TensorBytes;
import java.io.Serializable;
import java.util.Collections;
import java.util.Iterator;
import java.util.Objects;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/** The fold of one partition: its vector and how many items went into it, or why it failed. */
record Partial(long items, Tensor values, @Nullable Throwable error) {
  private record Header(long items, int length, @Nullable Failure failure)
      implements Serializable {}

  /**
   * Nothing for an empty partition. An error of the fold is carried on to the gang, because Spark
   * would retry it if it were thrown in a stage before.
   */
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
        return Iterators.of(new Partial(0, Tensor.of(new byte[0]), e));
      }
    }
    return Iterators.of(new Partial(count, requireNonNull(fold).result(), null));
  }

  Iterator<byte[]> write() {
    Failure failure =
        error == null
            ? null
            : Failure.thrown(Failure.Kind.FATAL, "An item could not be added", error);
    return Iterators.concat(
        Iterators.of(JavaObjects.write(new Header(items, (int) values.size(), failure))),
        TensorBytes.write(values));
  }

  /** {@code admit} is told the length before the values take any memory. */
  static Partial read(Iterator<byte[]> chunks, IntConsumer admit) {
    Header header = JavaObjects.read(chunks.next(), Header.class);
    admit.accept(header.length());
    Throwable error = header.failure() == null ? null : header.failure().toException(null);
    return new Partial(
        header.items(),
        TensorBytes.read(chunks),
        error == null ? null : Objects.requireNonNullElse(error.getCause(), error));
  }
}
