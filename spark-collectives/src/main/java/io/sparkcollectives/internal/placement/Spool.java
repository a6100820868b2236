package io.sparkcollectives.internal.placement;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.internal.spark.TaskBlock;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.ToLongFunction;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.SizeEstimator;
import org.jspecify.annotations.Nullable;

/**
 * A task's items, to be read any number of times. They are kept in pages, so that writing or
 * reading them takes little heap however large each is.
 */
public final class Spool<T> implements Iterable<T> {
  private static final long PAGE_BYTES = 4 << 20;
  private static final long LARGE_ITEM_BYTES = 16 << 10;
  private static final int SMALL_ITEMS_PER_SAMPLE = 256;

  private final List<TaskBlock<T>> pages = new ArrayList<>();

  /** Reads all items now. */
  Spool(TaskContext task, Iterator<T> items, ToLongFunction<T> bytes, StorageLevel level) {
    while (items.hasNext()) {
      pages.add(new TaskBlock<>(task, page(items, bytes), level));
    }
  }

  /** In memory as far as Spark has room, and else on disk. */
  public static <T> Spool<T> of(TaskContext task, Iterator<T> items) {
    return new Spool<>(task, items, sampledSize(), StorageLevel.MEMORY_AND_DISK());
  }

  /**
   * An estimate is slow beside reading a small item, so the gaps between those grow. It leaves out
   * what an item shares with the one before, such as a row's schema.
   */
  private static <T> ToLongFunction<T> sampledSize() {
    return new ToLongFunction<>() {
      private @Nullable T previous;
      private long seen;
      private long last;

      @Override
      public long applyAsLong(T item) {
        seen++;
        if (Long.bitCount(seen) == 1
            || seen % SMALL_ITEMS_PER_SAMPLE == 0
            || last >= LARGE_ITEM_BYTES) {
          long both = SizeEstimator.estimate(new Object[] {previous, item});
          last =
              Long.BYTES
                  + Math.max(0, both - SizeEstimator.estimate(new Object[] {previous, null}));
        }
        previous = item;
        return last;
      }
    };
  }

  private static <T> Iterator<T> page(Iterator<T> items, ToLongFunction<T> bytes) {
    return new Iterator<>() {
      private long filled;

      @Override
      public boolean hasNext() {
        return filled < PAGE_BYTES && items.hasNext();
      }

      @Override
      public T next() {
        T item = items.next();
        filled += bytes.applyAsLong(item);
        return item;
      }
    };
  }

  @Override
  public Iterator<T> iterator() {
    return concat(transform(pages.iterator(), TaskBlock::read));
  }
}
