package io.sparkcollectives.internal.gang;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;

import io.sparkcollectives.internal.placement.Spool;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.jspecify.annotations.Nullable;

/**
 * Marks what a rank reads besides its items. An error there is one that Spark would retry, so the
 * gang runs again. Call these on the rank's own thread.
 */
public final class RankInput {
  private RankInput() {}

  private static <T> Iterable<T> items(Callable<Iterator<T>> items) {
    return RankTask.current().input(items);
  }

  /** Any thread may read the result. */
  public static <T> Iterator<T> watched(Iterator<T> items) {
    return items(() -> items).iterator();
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

  /** A rank's items are its partitions of the inputs. */
  static <T> RDD<Iterator<T>> zip(List<RDD<T>> inputs) {
    JavaRDD<Iterator<T>> zipped = inputs.get(0).toJavaRDD().mapPartitions(RankInput::asOneItem);
    for (RDD<T> next : inputs.subList(1, inputs.size())) {
      zipped =
          zipped.zipPartitions(next.toJavaRDD(), (others, last) -> concat(others, asOneItem(last)));
    }
    return zipped.rdd();
  }

  private static <T> Iterator<Iterator<T>> asOneItem(Iterator<T> partition) {
    return singletonIterator(watched(partition));
  }
}
