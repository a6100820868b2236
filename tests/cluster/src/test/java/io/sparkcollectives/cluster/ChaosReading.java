package io.sparkcollectives.cluster;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.api.java.JavaRDD;

/** The ways in which a lazy result is read. All but the first leave time for a loss in between. */
enum ChaosReading {
  WHOLE,
  PIECEWISE,
  /** The result is cached whole, and then read from what is left of the cache. */
  CACHED,
  /** A look at the first partition caches that alone. */
  PARTLY_CACHED;

  /** {@code hasRead} is set once a part has been read, before the rest is. */
  <T> List<T> read(JavaRDD<T> result, AtomicBoolean hasRead) {
    if (this == WHOLE) {
      return result.collect();
    } else if (this == PIECEWISE) {
      List<T> all = new ArrayList<>();
      for (int i = 0; i < result.getNumPartitions(); i++) {
        all.addAll(result.collectPartitions(new int[] {i})[0]);
        hasRead.set(true);
        pause(300);
      }
      return all;
    }
    try {
      var unused = this == CACHED ? result.cache().collect() : result.cache().take(1);
      hasRead.set(true);
      pause(1200);
      return result.collect();
    } finally {
      result.unpersist(false);
    }
  }

  private static void pause(long millis) {
    LockSupport.parkNanos(Duration.ofMillis(millis).toNanos());
  }
}
