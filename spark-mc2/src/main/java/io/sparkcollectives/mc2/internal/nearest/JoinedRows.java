package io.sparkcollectives.mc2.internal.nearest;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Generator;
import java.util.Collections;
import java.util.Iterator;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Makes the result's rows: a query's columns, an item's, and the score if the result has it. */
final class JoinedRows {
  private final int itemFields;
  private final boolean outer;
  private final Function<InternalRow, UnsafeRow> flatten;
  private final InternalRow nulls;
  private final InternalRow score = UnsafeRows.rowAt(new byte[16], 0, 16, 1);
  private final JoinedRow pair = new JoinedRow();
  private final JoinedRow scored = new JoinedRow();

  JoinedRows(StructType output, int itemFields, boolean outer) {
    this.itemFields = itemFields;
    this.outer = outer;
    this.flatten = UnsafeRows.select(output, IntStream.range(0, output.size()).toArray());
    this.nulls = new GenericInternalRow(itemFields);
  }

  /** Returns the result rows of a batch of queries. The iterator reuses one row object. */
  Iterator<InternalRow> of(PageEncoder.QueryBatch batch, Iterator<Matches> ranges) {
    Matches[] current = {null};
    Iterator<Iterator<InternalRow>> byQuery =
        transform(
            batch.queries().iterator(),
            query -> {
              if (query.place() < 0) {
                return unmatched(query);
              }
              while (current[0] == null || query.place() >= current[0].end()) {
                drain(current[0]);
                current[0] = ranges.next();
              }
              return of(query, current[0]);
            });
    Generator<InternalRow> rest =
        () -> {
          drain(current[0]);
          ranges.forEachRemaining(JoinedRows::drain);
          return null;
        };
    return concat(concat(byQuery), Generator.iterator(rest));
  }

  /** Other ranks may still be fetching rows from this one. */
  private static void drain(@Nullable Matches matches) {
    if (matches != null) {
      matches.rows().forEachRemaining(unused -> {});
    }
  }

  private Iterator<InternalRow> unmatched(PageEncoder.Query query) {
    return outer ? singletonIterator(join(query.row(), nulls)) : Collections.emptyIterator();
  }

  private Iterator<InternalRow> of(PageEncoder.Query query, Matches matches) {
    int number = query.place() - matches.first();
    int count = matches.best().count(number);
    if (count == 0) {
      return unmatched(query);
    }
    return Generator.iterator(
        new Generator<>() {
          private int next;

          @Override
          public @Nullable InternalRow next() {
            if (next == count) {
              return null;
            }
            score.setDouble(0, matches.best().score(number, next++));
            return join(query.row(), UnsafeRows.view(matches.rows().next(), itemFields));
          }
        });
  }

  private InternalRow join(InternalRow query, InternalRow item) {
    return flatten.apply(scored.apply(pair.apply(query, item), score));
  }
}
