package io.sparkcollectives.ml.internal.rows;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.rows.VectorColumn;
import java.util.Iterator;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;

/**
 * Checks a rank's rows, and packs them into blocks. Rows of weight 0 are dropped, unless the rows
 * are numbered. Those also keep their order, so after a sparse row the dense ones are stored as
 * sparse.
 */
final class RowBlockReader implements VectorColumn.Target {
  private final TrainingColumns columns;

  private final RowBlockPacker dense;
  private final RowBlockPacker sparse;
  private final boolean numbered;
  private boolean allAsSparse;
  private int[] everyColumn = {};
  private int width = -1;
  private Span room = Span.allocate(ElementType.FLOAT64, 0);

  private RowBlockReader(TrainingColumns columns, Consumer<RowBlock> output) {
    this.columns = columns;
    this.numbered = columns.rules().numbersRows();
    this.dense = new RowBlockPacker(true, numbered, output);
    this.sparse = new RowBlockPacker(false, numbered, output);
  }

  /** Returns the length of the vectors, or -1 if there are no rows. */
  static int readAll(
      Iterator<InternalRow> rows, TrainingColumns columns, Consumer<RowBlock> output) {
    RowBlockReader reader = new RowBlockReader(columns, output);
    rows.forEachRemaining(reader::read);
    reader.dense.flush();
    reader.sparse.flush();
    return reader.width;
  }

  private void read(InternalRow row) {
    if (width < 0) {
      width = columns.features().length(row, 0);
      require(
          width > 0,
          "Column '%s' holds vectors of length 0; expected at least one feature.",
          columns.features().name());
    }
    double label = columns.label(row);
    double weight = columns.weight(row);
    int[] indices = columns.features().readInto(row, 0, this);
    columns.features().checkFinite(room, indices);
    columns.rules().prepare(columns.features().name(), room);
    if (weight > 0 || numbered) {
      int[] stored = indices == null && allAsSparse ? everyColumn() : indices;
      (stored == null ? dense : sparse)
          .add(label, weight, numbered ? row.getLong(RowIds.ORDINAL) : 0, stored);
    }
  }

  @Override
  public Span roomFor(int length) {
    columns.features().checkLength(length, width, () -> "as in other rows");
    room = (allAsSparse ? sparse : dense).roomFor(length, length);
    return room;
  }

  @Override
  public Span roomForEntries(int length, int entries) {
    columns.features().checkLength(length, width, () -> "as in other rows");
    if (numbered && !allAsSparse) {
      dense.flush();
      allAsSparse = true;
    }
    room = sparse.roomFor(length, entries);
    return room;
  }

  private int[] everyColumn() {
    everyColumn = everyColumn.length == width ? everyColumn : IntStream.range(0, width).toArray();
    return everyColumn;
  }
}
