package io.sparkcollectives.spi;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.util.Unchecked;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Lazy iterators. The iterator of a flat-mapped stream would buffer each inner stream whole. */
public final class Iterators {
  private Iterators() {}

  /** Gives the next element, or null at the end. */
  public interface Source<T> {
    @Nullable T next() throws Exception;
  }

  public static <T> Iterator<T> from(Source<T> source) {
    return new Iterator<>() {
      private @Nullable T ahead;
      private boolean ended;

      @Override
      public boolean hasNext() {
        if (ahead == null && !ended) {
          try {
            ahead = source.next();
          } catch (Exception e) {
            throw Unchecked.rethrow(e);
          }
          ended = ahead == null;
        }
        return !ended;
      }

      @Override
      public T next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        T element = requireNonNull(ahead);
        ahead = null;
        return element;
      }
    };
  }

  public static <T, R> Iterator<R> map(Iterator<T> items, Function<T, R> function) {
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return items.hasNext();
      }

      @Override
      public R next() {
        // Spark's iterators over rows fail unless they are asked first.
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        return function.apply(items.next());
      }
    };
  }

  public static <T, R> Iterator<R> flatMap(Iterator<T> items, Function<T, Iterator<R>> function) {
    return new Iterator<>() {
      private Iterator<R> inner = Collections.emptyIterator();

      @Override
      public boolean hasNext() {
        while (!inner.hasNext()) {
          inner = Collections.emptyIterator(); // It may be large, and so may the next.
          if (!items.hasNext()) {
            return false;
          }
          inner = function.apply(items.next());
        }
        return true;
      }

      @Override
      public R next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        return inner.next();
      }
    };
  }

  public static <T> Iterator<T> concat(Iterator<T> first, Iterator<T> second) {
    return flatMap(List.of(first, second).iterator(), each -> each);
  }

  public static <T> Iterator<T> of(T only) {
    return List.of(only).iterator();
  }
}
