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
 * A rank's output in the shuffle that ends a gang. A mark with the attempt's number comes first, so
 * that a reader can tell that it has all of one attempt's output, and nothing of another's.
 */
final class RankOutput {
  /** Marks tell this many attempts apart, and their keys stay within an int. */
  static final int ATTEMPTS = 1 << 15;

  private RankOutput() {}

  @SuppressWarnings("NullAway") // The mark has no value.
  static <R> Iterator<Tuple2<Integer, R>> keyed(
      Iterator<R> values, int rank, int ranks, int attempt) {
    Integer key = rank;
    return concat(
        singletonIterator(new Tuple2<>(rank + ranks * (1 + attempt), null)),
        transform(values, value -> new Tuple2<>(key, value)));
  }

  /**
   * @param joined how many neighbouring ranks the records are of
   * @param beforeReading is told their attempt before the first record is given out
   */
  static <R> Iterator<Tuple2<Integer, R>> unmarked(
      Iterator<Tuple2<Integer, R>> records, int ranks, int joined, IntConsumer beforeReading) {
    return Generator.iterator(
        new Generator<>() {
          private int marks;
          private int lastMark;

          @Override
          public @Nullable Tuple2<Integer, R> next() {
            while (records.hasNext()) {
              Tuple2<Integer, R> record = records.next();
              if (record._1() < ranks) {
                check(marks > 0);
                return record;
              } else if (marks == 0) {
                beforeReading.accept(record._1() / ranks - 1);
              }
              check(marks++ == 0 || record._1() == lastMark + 1);
              lastMark = record._1();
            }
            check(marks == joined);
            return null;
          }
        });
  }

  private static void check(boolean ofOneAttempt) {
    if (!ofOneAttempt) {
      throw new CollectiveException(
          "Spark has mixed the output of two attempts of a gang. Make the call again.");
    }
  }
}
