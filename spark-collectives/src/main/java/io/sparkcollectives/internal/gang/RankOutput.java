package io.sparkcollectives.internal.gang;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.util.Generator;
import java.util.Iterator;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * A rank's output in the shuffle that ends a gang. It starts with a marker whose key holds the
 * attempt's number, so that a reader can check that all its records are from one attempt.
 */
final class RankOutput {
  /** Attempt numbers wrap around here, so that a marker's key fits in an int. */
  static final int ATTEMPTS = 1 << 15;

  private RankOutput() {}

  @SuppressWarnings("NullAway") // A marker has no value.
  static <R> Iterator<Tuple2<Integer, R>> keyed(
      Iterator<R> values, int rank, int ranks, int attempt) {
    Integer key = rank;
    return concat(
        singletonIterator(new Tuple2<>(rank + ranks * (1 + attempt), null)),
        transform(values, value -> new Tuple2<>(key, value)));
  }

  /**
   * Checks and drops the markers of one partition of the result.
   *
   * @param beforeReading gets the attempt's number before the first record is returned
   */
  static <R> Iterator<Tuple2<Integer, R>> withoutMarkers(
      Iterator<Tuple2<Integer, R>> records,
      int ranks,
      int ranksInPartition,
      IntConsumer beforeReading) {
    return Generator.iterator(
        new Generator<>() {
          private int markers;
          private int lastMarker;

          @Override
          public @Nullable Tuple2<Integer, R> next() {
            while (records.hasNext()) {
              Tuple2<Integer, R> record = records.next();
              if (record._1() < ranks) {
                check(markers > 0);
                return record;
              } else if (markers == 0) {
                beforeReading.accept(record._1() / ranks - 1);
              }
              check(markers++ == 0 || record._1() == lastMarker + 1);
              lastMarker = record._1();
            }
            check(markers == ranksInPartition);
            return null;
          }
        });
  }

  /** Runs an action when the items have all been read. */
  static <R> Iterator<R> atEnd(Iterator<R> items, Runnable action) {
    Generator<R> end =
        () -> {
          action.run();
          return null;
        };
    return concat(items, Generator.iterator(end));
  }

  private static void check(boolean fromOneAttempt) {
    if (!fromOneAttempt) {
      throw new CollectiveException(
          "Spark has mixed the output of two attempts of a gang. Make the call again.");
    }
  }
}
