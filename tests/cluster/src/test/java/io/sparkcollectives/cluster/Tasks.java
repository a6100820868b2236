package io.sparkcollectives.cluster;

import java.util.Iterator;
import java.util.List;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import java.util.stream.StreamSupport;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.sql.SparkSession;

/** The tasks that some work has run. */
record Tasks(List<SparkListenerTaskEnd> all) {
  static Tasks of(SparkSession spark, Runnable work) throws TimeoutException {
    List<SparkListenerTaskEnd> all = new CopyOnWriteArrayList<>();
    SparkListener listener =
        new SparkListener() {
          @Override
          public void onTaskEnd(SparkListenerTaskEnd end) {
            all.add(end);
          }
        };
    spark.sparkContext().listenerBus().waitUntilEmpty();
    spark.sparkContext().addSparkListener(listener);
    work.run();
    spark.sparkContext().listenerBus().waitUntilEmpty();
    spark.sparkContext().removeSparkListener(listener);
    return new Tasks(all);
  }

  long shuffledBytes() {
    return all.stream()
        .mapToLong(end -> end.taskMetrics().shuffleWriteMetrics().bytesWritten())
        .sum();
  }

  /** Maps an iterator lazily. */
  static <T, R> Iterator<R> map(Iterator<T> items, Function<T, R> function) {
    return StreamSupport.stream(
            Spliterators.spliteratorUnknownSize(items, Spliterator.ORDERED), false)
        .map(function)
        .iterator();
  }
}
