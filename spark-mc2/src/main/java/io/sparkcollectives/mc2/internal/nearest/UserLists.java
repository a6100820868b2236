package io.sparkcollectives.mc2.internal.nearest;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import com.google.common.collect.PeekingIterator;
import io.sparkcollectives.internal.util.Generator;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Gathers the rows of each user, before and after the search for recommendations. */
final class UserLists {
  private static final int PAIRS_AT_ONCE = 1 << 20;

  private UserLists() {}

  /** Turns pairs into rows (user, items), of which there are far fewer to shuffle and sort. */
  static Iterator<InternalRow> asExclusions(Iterator<InternalRow> pairs) {
    long[] sorted = new long[PAIRS_AT_ONCE];
    return Generator.iterator(
        new Generator<InternalRow>() {
          private int next;
          private int count;

          @Override
          public @Nullable InternalRow next() {
            if (next == count) {
              for (next = 0, count = 0; count < sorted.length && pairs.hasNext(); ) {
                InternalRow pair = pairs.next();
                if (!pair.isNullAt(0) && !pair.isNullAt(1)) {
                  sorted[count++] =
                      ((long) pair.getInt(0) << 32) | Integer.toUnsignedLong(pair.getInt(1));
                }
              }
              Arrays.sort(sorted, 0, count);
            }
            return next == count ? null : ofOneUser((int) (sorted[next] >> 32));
          }

          private InternalRow ofOneUser(int user) {
            int first = next;
            for (; next < count && sorted[next] >> 32 == user; next++) {
              sorted[next] = (int) sorted[next];
            }
            return new GenericInternalRow(
                new Object[] {
                  user, UnsafeArrayData.fromPrimitiveArray(Arrays.copyOfRange(sorted, first, next))
                });
          }
        });
  }

  /** Merges each user's rows: one with the features, and any with excluded items. */
  static Iterator<InternalRow> withExclusions(Iterator<InternalRow> input, StructType schema) {
    PeekingIterator<InternalRow> rows = Iterators.peekingIterator(input);
    DataType vectors = schema.fields()[1].dataType();
    return Generator.iterator(
        () -> {
          while (rows.hasNext()) {
            int id = requireNonNull(rows.peek()).getInt(0);
            InternalRow user = null;
            LongStream.Builder excluded = LongStream.builder();
            while (rows.hasNext() && requireNonNull(rows.peek()).getInt(0) == id) {
              InternalRow row = requireNonNull(rows.next());
              if (row.isNullAt(2)) {
                user = row.copy();
              } else {
                for (long item : row.getArray(2).toLongArray()) {
                  excluded.add(item);
                }
              }
            }
            if (user != null) {
              long[] items = excluded.build().toArray();
              Arrays.sort(items);
              return new GenericInternalRow(
                  new Object[] {
                    id, user.get(1, vectors), null, UnsafeArrayData.fromPrimitiveArray(items)
                  });
            }
          }
          return null;
        });
  }

  /** Gathers the rows (user, item, score) of each user, which follow each other. */
  static Iterator<InternalRow> asLists(Iterator<InternalRow> input) {
    PeekingIterator<InternalRow> rows = Iterators.peekingIterator(input);
    return Generator.iterator(
        () -> {
          if (!rows.hasNext()) {
            return null;
          }
          int user = requireNonNull(rows.peek()).getInt(0);
          List<InternalRow> list = new ArrayList<>();
          while (rows.hasNext() && requireNonNull(rows.peek()).getInt(0) == user) {
            InternalRow row = requireNonNull(rows.next());
            list.add(
                new GenericInternalRow(new Object[] {row.getInt(1), (float) row.getDouble(2)}));
          }
          return new GenericInternalRow(new Object[] {user, ArrayData.toArrayData(list.toArray())});
        });
  }
}
