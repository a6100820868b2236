package io.sparkcollectives.internal.placement;

import io.sparkcollectives.internal.spark.LocalBlock;
import io.sparkcollectives.internal.spark.ScalaInterop;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.ToLongFunction;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.StorageLevel;
import org.apache.spark.util.SizeEstimator;
import org.jspecify.annotations.Nullable;

/**
 * Caches a task's items in Spark's block manager, to be read any number of times. They are stored
 * in pages, so that writing or reading them takes little heap.
 */
public final class SpillableBuffer<T> implements Iterable<T> {
  private static final long PAGE_BYTES = 4 << 20;
  private static final long LARGE_ITEM_BYTES = 16 << 10;
  private static final int SMALL_ITEMS_PER_SAMPLE = 256;

  private final List<LocalBlock<T>> pages = new ArrayList<>();

  /** Reads all items now. */
  SpillableBuffer(
      TaskContext task, Iterator<T> items, ToLongFunction<T> bytes, StorageLevel level) {
    while (items.hasNext()) {
      pages.add(LocalBlock.ofTask(task, page(items, bytes), level));
    }
  }

  /** Buffers the items in Spark's storage memory, and spills them to disk if that is full. */
  public static <T> SpillableBuffer<T> of(TaskContext task, Iterator<T> items) {
    return new SpillableBuffer<>(task, items, sampledSize(), StorageLevel.MEMORY_AND_DISK());
  }

  /**
   * Estimates each item's size. SizeEstimator is slow, so small items are only sampled. The
   * estimate leaves out what an item shares with the previous one, such as a row's schema.
   */
  private static <T> ToLongFunction<T> sampledSize() {
    return new ToLongFunction<>() {
      private @Nullable T previous;
      private long seen;
      private long estimate;

      @Override
      public long applyAsLong(T item) {
        seen++;
        if (Long.bitCount(seen) == 1
            || seen % SMALL_ITEMS_PER_SAMPLE == 0
            || estimate >= LARGE_ITEM_BYTES) {
          long both = SizeEstimator.estimate(new Object[] {previous, item});
          long shared = SizeEstimator.estimate(new Object[] {previous, null});
          estimate = Long.BYTES + Math.max(0, both - shared);
        }
        previous = item;
        return estimate;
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
    return ScalaInterop.toJava(
        ScalaInterop.flatMap(pages.iterator(), page -> ScalaInterop.toScala(page.read())));
  }
}
