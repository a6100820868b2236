package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.placement.SpillableBuffer;
import java.util.Iterator;
import java.util.concurrent.Callable;
import org.apache.spark.TaskContext;
import org.jspecify.annotations.Nullable;

/**
 * Marks iterators as a rank's input. Spark would retry an error in reading input, so the gang then
 * runs again, whereas an error in the gang's function ends the job. Call these methods on the
 * rank's own thread.
 */
public final class RankInput {
  private RankInput() {}

  /** Marks an iterator as input. Any thread may read the result. */
  public static <T> Iterator<T> watched(Iterator<T> items) {
    return RankTask.current().input(() -> items).iterator();
  }

  /** Computes the items when they are first read, and caches them until the task ends. */
  public static <T> Iterable<T> kept(Iterable<T> items) {
    TaskContext task = TaskContext.get();
    Callable<Iterator<T>> cached =
        new Callable<>() {
          private @Nullable SpillableBuffer<T> buffer;

          @Override
          public synchronized Iterator<T> call() {
            if (buffer == null) {
              buffer = SpillableBuffer.of(task, items.iterator());
            }
            return buffer.iterator();
          }
        };
    return RankTask.current().input(cached);
  }
}
