package io.sparkcollectives.ml.internal.rows;

import com.google.common.collect.Iterators;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.placement.Placer;
import java.util.Iterator;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * A row's id tells its partition of the input, and its position among that partition's training
 * rows. So a rank can make MLlib's random draws for a row, wherever the row has come from.
 */
public final class RowIds {
  /** The id of every row that is held out for validation. */
  public static final long HELD_OUT = -1;

  /** The field of the selected rows that holds the id. */
  static final int ORDINAL = 3;

  private static final int POSITION_BITS = 36;

  private RowIds() {}

  public static int partition(long id) {
    return (int) (id >>> POSITION_BITS);
  }

  public static long position(long id) {
    return id & ((1L << POSITION_BITS) - 1);
  }

  /** Fills in the ids before the rows move. */
  static Placement<InternalRow, InternalRow> numberedBefore(
      Placement<InternalRow, InternalRow> placement) {
    return new Placement<>() {
      @Override
      public RDD<InternalRow> place(JavaRDD<InternalRow> rows, Placer ranks) {
        return placement.place(rows.mapPartitionsWithIndex(RowIds::numbered, true), ranks);
      }

      @Override
      public <R> GangJob.GangFunction<InternalRow, R> around(
          GangJob.GangFunction<InternalRow, R> function) {
        return placement.around(function);
      }
    };
  }

  private static Iterator<InternalRow> numbered(int partition, Iterator<InternalRow> rows) {
    long[] next = {(long) partition << POSITION_BITS};
    return Iterators.transform(
        rows,
        row -> {
          if (row.getLong(ORDINAL) != HELD_OUT) {
            row.setLong(ORDINAL, next[0]++);
          }
          return row;
        });
  }
}
