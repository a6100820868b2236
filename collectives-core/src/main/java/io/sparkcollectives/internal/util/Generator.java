package io.sparkcollectives.internal.util;

import com.google.common.collect.AbstractIterator;
import java.util.Iterator;
import org.jspecify.annotations.Nullable;

/** An iterator written as a lambda, which gives the next element, or null at the end. */
@FunctionalInterface
public interface Generator<T> {
  @Nullable T next() throws Exception;

  static <T> Iterator<T> iterator(Generator<T> generator) {
    return new AbstractIterator<>() {
      @Override
      protected @Nullable T computeNext() {
        try {
          T next = generator.next();
          return next != null ? next : endOfData();
        } catch (Exception e) {
          throw Unchecked.rethrow(e);
        }
      }
    };
  }
}
