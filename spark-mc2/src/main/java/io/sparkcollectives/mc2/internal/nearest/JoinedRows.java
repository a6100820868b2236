package io.sparkcollectives.mc2.internal.nearest;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Generator;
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
  private final InternalRow score = new GenericInternalRow(1);
  private final JoinedRow pair = new JoinedRow();
  private final JoinedRow scored = new JoinedRow();

  JoinedRows(StructType output, int itemFields, boolean outer) {
    this.itemFields = itemFields;
    this.outer = outer;
    this.flatten = UnsafeRows.select(output, IntStream.range(0, output.size()).toArray());
    this.nulls = new GenericInternalRow(itemFields);
  }

  /** Returns the result rows of a batch of queries. The iterator reuses one row object. */
  Iterator<InternalRow> of(PageEncoder.QueryBatch batch, Matches matches) {
    return concat(
        concat(transform(batch.queries().iterator(), query -> of(query, matches))),
        Generator.iterator(
            () -> {
              // Other ranks may still be fetching rows from this one.
              matches.rows().forEachRemaining(unused -> {});
              return null;
            }));
  }

  private Iterator<InternalRow> of(PageEncoder.Query query, Matches matches) {
    int count = query.place() < 0 ? 0 : matches.best().count(query.place());
    if (count == 0 && outer) {
      return singletonIterator(join(query.row(), nulls));
    }
    return Generator.iterator(
        new Generator<>() {
          private int next;

          @Override
          public @Nullable InternalRow next() {
            if (next == count) {
              return null;
            }
            score.setDouble(0, matches.best().score(query.place(), next++));
            return join(query.row(), UnsafeRows.view(matches.rows().next(), itemFields));
          }
        });
  }

  private InternalRow join(InternalRow query, InternalRow item) {
    return flatten.apply(scored.apply(pair.apply(query, item), score));
  }
}
