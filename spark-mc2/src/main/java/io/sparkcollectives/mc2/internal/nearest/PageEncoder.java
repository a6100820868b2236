package io.sparkcollectives.mc2.internal.nearest;

import com.google.common.primitives.Ints;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.mc2.Metric;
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

/** Checks a table's vectors, and writes them into {@link VectorPage}s. */
final class PageEncoder {

  /** An item's id is its partition or rank, followed by this many bits for its position there. */
  static final int POSITION_BITS = 39;

  /** Between these norms, no square in a score overflows or underflows. */
  private static final double MAX_NORM = 1e150;

  private static final double MIN_NORM = 1e-140;

  /** The heap that a query's objects take while it is searched. */
  private static final int QUERY_BYTES = 192;

  /** A query's kept columns, and its place in the page; -1 if it has no vector. */
  record Query(UnsafeRow row, int place) {}

  /** A batch of queries. After the last one, it has no queries and an empty page. */
  record QueryBatch(List<Query> queries, byte[] page) {
    static final QueryBatch END = new QueryBatch(List.of(), new byte[0]);

    /** Makes queries of a page of items, whose rows have that many fields. */
    static QueryBatch of(VectorPage items, int fields) {
      List<Query> queries =
          IntStream.range(0, items.count())
              .mapToObj(i -> new Query(UnsafeRows.view(items.row(items.first() + i), fields), i))
              .toList();
      return new QueryBatch(queries, items.array());
    }
  }

  private final Rank rank;
  private final JoinSide side;
  private final Metric metric;
  private final boolean strict;
  private final Iterator<InternalRow> rows;
  private final Function<InternalRow, UnsafeRow> select;
  private final @Nullable Function<InternalRow, UnsafeRow> selectConditions;
  private final VectorPage.PageWriter writer;

  /** The vector's position in the kept columns, if a page can use its bytes in place; else -1. */
  private final int keptVector;

  private Span vector;
  private double norm;
  private boolean hasVector;
  private @Nullable UnsafeRow conditions;

  /** A row that has been read, but is not yet in a page. */
  private @Nullable UnsafeRow pending;

  /** {@code source} is the partition or rank that the rows come from. */
  PageEncoder(
      Rank rank,
      JoinSide side,
      Metric metric,
      JoinMode mode,
      Iterator<InternalRow> rows,
      int source) {
    this.rank = rank;
    this.side = side;
    this.metric = metric;
    this.strict = mode == JoinMode.STRICT;
    this.rows = rows;
    this.select = UnsafeRows.select(side.schema(), Ints.toArray(side.kept()));
    this.selectConditions =
        side.conditions().isEmpty()
            ? null
            : UnsafeRows.select(side.schema(), Ints.toArray(side.conditions()));
    ElementType type =
        side.vectors().type() == ElementType.FLOAT32 ? ElementType.FLOAT32 : ElementType.FLOAT64;
    this.writer = new VectorPage.PageWriter(type, (long) source << POSITION_BITS);
    this.vector = Span.allocate(type, 0);
    ArrayType array = side.vectors().array();
    boolean plain =
        array != null
            && (array.elementType() instanceof FloatType
                || array.elementType() instanceof DoubleType);
    this.keptVector = plain ? side.kept().indexOf(side.key()) : -1;
  }

  /** Encodes all rows that have a vector as pages of items. */
  Iterator<byte[]> items() {
    return Generator.iterator(
        () -> {
          while (!writer.isFull()) {
            UnsafeRow row = nextRow();
            if (row == null) {
              break;
            } else if (hasVector) {
              int inRow = keptVector < 0 ? -1 : UnsafeRows.elementsOf(row, keptVector);
              row.writeTo(writer.add(vector, norm, row.getSizeInBytes(), inRow, conditions));
            }
          }
          return writer.count() == 0 ? null : writer.finish();
        });
  }

  /** Encodes the next rows as queries: at least one, and as many as fit with their results. */
  QueryBatch queries(long bytes, long bytesPerResult) {
    List<Query> queries = new ArrayList<>();
    for (long used = 0; queries.isEmpty() || used + writer.bytes() < bytes; ) {
      UnsafeRow row = nextRow();
      if (row == null) {
        break;
      }
      queries.add(new Query(row.copy(), hasVector ? writer.count() : -1));
      if (hasVector) {
        writer.add(vector, norm, 0, -1, conditions);
      }
      used += row.getSizeInBytes() + QUERY_BYTES + bytesPerResult;
    }
    return queries.isEmpty() ? QueryBatch.END : new QueryBatch(queries, writer.finish());
  }

  /**
   * Returns the next row's kept columns. Returns null at the end, and also where the vectors'
   * length changes: a new page starts there, and the search then reports both lengths.
   */
  private @Nullable UnsafeRow nextRow() {
    if (pending == null && rows.hasNext()) {
      InternalRow row = rows.next();
      try {
        read(row);
      } catch (IllegalArgumentException bad) {
        throw rank.fail(bad);
      }
      pending = select.apply(row);
      conditions = selectConditions == null ? null : selectConditions.apply(row);
    }
    if (hasVector && !writer.takes(vector.count())) {
      return null;
    }
    UnsafeRow row = pending;
    pending = null;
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
    } else if (metric == Metric.COSINE && norm < MIN_NORM) {
      throw Checks.badArgument(
          "Column '%s' holds a zero vector, which has no cosine; expected a norm of at least %.0e.",
          name, MIN_NORM);
    } else if (norm <= MAX_NORM) {
      return;
    }
    double[] values = (double[]) vector.copyAs(ElementType.FLOAT64).array();
    int at =
        IntStream.range(0, values.length)
            .reduce((a, b) -> Double.compare(Math.abs(values[b]), Math.abs(values[a])) > 0 ? b : a)
            .orElseThrow();
    throw Checks.badArgument(
        "Column '%s' holds a vector with %s at index %d; expected finite numbers, and a norm of at most %.0e.",
        name, values[at], at, MAX_NORM);
  }
}
