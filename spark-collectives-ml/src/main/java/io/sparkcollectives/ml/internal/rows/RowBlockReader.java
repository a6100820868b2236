package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.rows.VectorColumn;
import java.util.Iterator;
import java.util.function.Consumer;
import org.apache.spark.sql.catalyst.InternalRow;

/** Checks a rank's rows, and packs them into blocks. Rows of weight 0 are dropped. */
final class RowBlockReader implements VectorColumn.Target {
  private final TrainingColumns columns;
  private final int width;
  private final RowBlockPacker dense;
  private final RowBlockPacker sparse;
  private Span room = Span.allocate(ElementType.FLOAT64, 0);

  RowBlockReader(TrainingColumns columns, int width, Consumer<RowBlock> blocks) {
    this.columns = columns;
    this.width = width;
    this.dense = new RowBlockPacker(width, true, blocks);
    this.sparse = new RowBlockPacker(width, false, blocks);
  }

  void readAll(Iterator<InternalRow> rows) {
    rows.forEachRemaining(this::read);
    dense.flush();
    sparse.flush();
  }

  private void read(InternalRow row) {
    double label = columns.label(row);
    double weight = columns.weight(row);
    int[] indices = columns.features().readInto(row, 0, this);
    columns.features().checkFinite(room, indices);
    columns.rules().prepare(columns.features().name(), room);
    if (weight > 0) {
      (indices == null ? dense : sparse).add(label, weight, indices);
    }
  }

  @Override
  public Span roomFor(int length) {
    columns.features().checkLength(length, width, () -> "as in other rows");
    room = dense.roomFor(length);
    return room;
  }

  @Override
  public Span roomForEntries(int length, int entries) {
    columns.features().checkLength(length, width, () -> "as in other rows");
    room = sparse.roomFor(entries);
    return room;
  }
}
