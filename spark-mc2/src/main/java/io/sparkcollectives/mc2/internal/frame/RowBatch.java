package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Span;
import io.sparkcollectives.spi.spark.VectorColumn;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.ToLongFunction;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/** Takes as many rows as a rank may hold at once, and gives them their results. */
final class RowBatch {
  private RowBatch() {}

  static <T> List<T> take(Communicator comm, Iterator<T> rows, ToLongFunction<T> cost) {
    long budget =
        Math.max(1, Rank.of(comm).settings().get(Mc2Settings.BATCH_ELEMENTS) / comm.size());
    List<T> batch = new ArrayList<>();
    for (long elements = 0; elements < budget && rows.hasNext(); ) {
      T next = rows.next();
      batch.add(next);
      elements += cost.applyAsLong(next);
    }
    return batch;
  }

  /** In elements. The row's other columns wait in memory too. */
  static long cost(InternalRow row, int width) {
    return Math.max(((UnsafeRow) row).getSizeInBytes() / Long.BYTES + 32L, width);
  }

  static InternalRow withResult(InternalRow row, Span y) {
    return new JoinedRow(row, new GenericInternalRow(new Object[] {VectorColumn.write(y)}));
  }
}
