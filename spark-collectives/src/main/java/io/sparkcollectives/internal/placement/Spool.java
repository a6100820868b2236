package io.sparkcollectives.internal.placement;

import io.sparkcollectives.internal.spark.TaskBlock;
import io.sparkcollectives.spi.Iterators;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.ToLongFunction;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.SizeEstimator;

/**
 * A task's items, to be read any number of times. They are kept in pages, so that writing or
 * reading them takes little heap however large each is.
 */
public final class Spool<T> implements Iterable<T> {
  private static final long PAGE_BYTES = 4 << 20;
  private static final long LARGE_ITEM_BYTES = 16 << 10;
  private static final int SMALL_ITEMS_PER_SAMPLE = 16;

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

  /** An estimate is slow beside reading a small item. */
  private static <T> ToLongFunction<T> sampledSize() {
    return new ToLongFunction<>() {
      private long seen;
      private long last;

      @Override
      public long applyAsLong(T item) {
        if (seen++ % SMALL_ITEMS_PER_SAMPLE == 0 || last >= LARGE_ITEM_BYTES) {
          last = Long.BYTES + SizeEstimator.estimate(item);
        }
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
    return Iterators.flatMap(pages.iterator(), page -> page.read().iterator());
  }
}
