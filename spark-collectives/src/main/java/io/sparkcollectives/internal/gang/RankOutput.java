package io.sparkcollectives.internal.gang;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.spi.Iterators;
import java.util.Iterator;
import java.util.NoSuchElementException;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/**
 * A rank's output in the shuffle that ends a gang. A mark follows it, so that a reader can tell
 * that it has all of one attempt's, and nothing of another's.
 */
final class RankOutput {
  private RankOutput() {}

  @SuppressWarnings("NullAway") // The mark has no value.
  static <R> Iterator<Tuple2<Integer, R>> keyed(Iterator<R> values, int rank, int ranks) {
    Integer key = rank;
    return Iterators.concat(
        Iterators.map(values, value -> new Tuple2<>(key, value)),
        Iterators.of(new Tuple2<>(rank + ranks, null)));
  }

  static <R> Iterator<Tuple2<Integer, R>> unmarked(
      Iterator<Tuple2<Integer, R>> records, int ranks) {
    return new Iterator<>() {
      private @Nullable Tuple2<Integer, R> ahead;
      private boolean ended;

      @Override
      public boolean hasNext() {
        if (ahead == null && !ended) {
          Tuple2<Integer, R> record = records.hasNext() ? records.next() : null;
          ended = record != null && record._1() >= ranks;
          if (record == null || (ended && records.hasNext())) {
            throw new CollectiveException(
                "Spark has mixed the output of two attempts of a gang. Make the call again.");
          }
          ahead = ended ? null : record;
        }
        return !ended;
      }

      @Override
      public Tuple2<Integer, R> next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        Tuple2<Integer, R> record = requireNonNull(ahead);
        ahead = null;
        return record;
      }
    };
  }
}
