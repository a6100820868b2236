package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.placement.Spool;
import io.sparkcollectives.internal.util.Unchecked;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.spark.TaskContext;
import org.jspecify.annotations.Nullable;

/**
 * Marks what a rank reads besides its items. An error there is one that Spark would retry, so the
 * gang runs again. Call these on the rank's own thread.
 */
public final class RankInput {
  private RankInput() {}

  public static <T> Iterable<T> items(Callable<Iterator<T>> items) {
    return RankTask.current().input(items);
  }

  /** Computes the items when they are first read, and keeps them for this attempt alone. */
  public static <T> Iterable<T> kept(Iterable<T> items) {
    TaskContext task = TaskContext.get();
    return items(
        new Callable<>() {
          private @Nullable Spool<T> spool;

          @Override
          public synchronized Iterator<T> call() {
            if (spool == null) {
              spool = Spool.of(task, items.iterator());
            }
            return spool.iterator();
          }
        });
  }

  /** Two inputs, as the two items of one. */
  public static <T> Iterator<Iterator<T>> both(Iterator<T> first, Iterator<T> second) {
    return List.of(items(() -> first).iterator(), items(() -> second).iterator()).iterator();
  }

  /** Reads from a file system. Any error but an IOException is taken for bad data. */
  public static <V> V file(Callable<V> read) {
    try {
      return read.call();
    } catch (IOException e) {
      return RankTask.current()
          .reading(
              () -> {
                throw e;
              });
    } catch (Exception e) {
      throw Unchecked.rethrow(e);
    }
  }
}
