package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.mc2.Metric;
import io.sparkcollectives.mc2.internal.search.Page;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.jspecify.annotations.Nullable;

/** Checks a table's vectors, and writes them into pages. */
final class PageReader {
  private static final int PAGE_ITEMS = 2048;
  private static final int PAGE_BYTES = 4 << 20;

  /** An item's id is its partition or rank, and then so many bits for its position there. */
  private static final int POSITION_BITS = 39;

  /** Between these, no square that a score is made of overflows or vanishes. */
  private static final double LONGEST = 1e150;

  private static final double SHORTEST = 1e-140;

  /** The objects that stand for a query while it is searched. */
  private static final int QUERY_BYTES = 192;

  /** A query's kept columns, and its place in the page; -1 if it has no vector. */
  record Query(UnsafeRow row, int place) {}

  /** At the end it has no queries, and its page no bytes. */
  record Batch(List<Query> queries, byte[] page) {}

  private final Rank rank;
  private final Side side;
  private final Metric metric;
  private final boolean strict;
  private final Iterator<InternalRow> rows;
  private final Function<InternalRow, UnsafeRow> select;
  private final Page.Writer writer;

  /** Where the kept columns have the vector's elements just as a page needs them; or -1. */
  private final int keptVector;

  private Span vector;
  private double norm;
  private boolean hasVector;

  /** Read, but not yet in a page. */
  private @Nullable UnsafeRow waiting;

  /**
   * @param source the partition or rank that the rows are of
   */
  PageReader(
      Rank rank,
      Side side,
      Metric metric,
      Semantics semantics,
      Iterator<InternalRow> rows,
      int source) {
    this.rank = rank;
    this.side = side;
    this.metric = metric;
    this.strict = semantics == Semantics.STRICT;
    this.rows = rows;
    this.select = UnsafeRows.select(side.schema(), side.kept().stream().mapToInt(i -> i).toArray());
    ElementType type =
        side.vectors().type() == ElementType.FLOAT32 ? ElementType.FLOAT32 : ElementType.FLOAT64;
    this.writer = new Page.Writer(type, (long) source << POSITION_BITS);
    this.vector = Span.allocate(type, 0);
    ArrayType array = side.vectors().array();
    boolean plain =
        array != null
            && (array.elementType() instanceof FloatType
                || array.elementType() instanceof DoubleType);
    this.keptVector = plain ? side.kept().indexOf(side.key()) : -1;
  }

  /** All rows that have a vector, as items. */
  Iterator<byte[]> items() {
    return Generator.iterator(
        () -> {
          while (writer.count() < PAGE_ITEMS && writer.bytes() < PAGE_BYTES) {
            UnsafeRow row = take();
            if (row == null) {
              break;
            } else if (hasVector) {
              int inRow = keptVector < 0 ? -1 : UnsafeRows.elementsOf(row, keptVector);
              row.writeTo(writer.add(vector, norm, row.getSizeInBytes(), inRow));
            }
          }
          return writer.count() == 0 ? null : writer.finish();
        });
  }

  /** The next rows as queries: at least one, and as many as fit with their results. */
  Batch queries(long bytes, long bytesPerResult) {
    List<Query> queries = new ArrayList<>();
    for (long used = 0; queries.isEmpty() || used + writer.bytes() < bytes; ) {
      UnsafeRow row = take();
      if (row == null) {
        break;
      }
      queries.add(new Query(row.copy(), hasVector ? writer.count() : -1));
      if (hasVector) {
        writer.add(vector, norm, 0, -1);
      }
      used += row.getSizeInBytes() + QUERY_BYTES + bytesPerResult;
    }
    return new Batch(queries, queries.isEmpty() ? new byte[0] : writer.finish());
  }

  /**
   * The next row's kept columns. Null at the end, and where the length changes and so a new page
   * must start: the search names both lengths.
   */
  private @Nullable UnsafeRow take() {
    if (waiting == null && rows.hasNext()) {
      InternalRow row = rows.next();
      try {
        read(row);
      } catch (IllegalArgumentException bad) {
        throw rank.fail(bad);
      }
      waiting = select.apply(row);
    }
    if (hasVector && !writer.takes(vector.count())) {
      return null;
    }
    UnsafeRow row = waiting;
    waiting = null;
    return row;
  }

  private void read(InternalRow row) {
    hasVector = strict || !side.vectors().hasNull(row, side.key());
    if (!hasVector) {
      return;
    }
    side.vectors().readInto(row, side.key(), this::roomFor);
    norm = Math.sqrt(squares(vector.array()));
    if (strict) {
      check();
    }
  }

  private Span roomFor(int length) {
    if (length != vector.count()) {
      vector = Span.allocate(vector.type(), length);
    }
    return vector;
  }

  private static double squares(Object array) {
    double sum = 0;
    if (array instanceof float[] floats) {
      for (double value : floats) {
        sum += value * value;
      }
    } else {
      for (double value : (double[]) array) {
        sum += value * value;
      }
    }
    return sum;
  }

  private void check() {
    String name = side.vectors().name();
    if (vector.count() == 0) {
      throw Checks.badArgument("Column '%s' holds an empty vector; expected a number in it.", name);
    } else if (metric == Metric.COSINE && norm < SHORTEST) {
      throw Checks.badArgument(
          "Column '%s' holds a zero vector, which has no cosine; expected a norm of at least %.0e.",
          name, SHORTEST);
    } else if (norm <= LONGEST) {
      return;
    }
    double[] values = (double[]) vector.copyAs(ElementType.FLOAT64).array();
    int at =
        IntStream.range(0, values.length)
            .reduce((a, b) -> Double.compare(Math.abs(values[b]), Math.abs(values[a])) > 0 ? b : a)
            .orElseThrow();
    throw Checks.badArgument(
        "Column '%s' holds a vector with %s at index %d; expected finite numbers, and a norm of at most %.0e.",
        name, values[at], at, LONGEST);
  }
}
