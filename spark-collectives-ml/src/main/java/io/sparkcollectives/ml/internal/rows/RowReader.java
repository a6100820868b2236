package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.util.Checks;
import java.util.Iterator;
import java.util.function.Consumer;
import org.apache.spark.sql.catalyst.InternalRow;

/** Checks a rank's rows, and packs those with a weight into blocks. */
final class RowReader implements VectorColumn.Target {
  private final Input input;
  private final int width;
  private final Packer dense;
  private final Packer sparse;
  private Span room = Span.allocate(ElementType.FLOAT64, 0);

  RowReader(Input input, int width, Consumer<Block> blocks) {
    this.input = input;
    this.width = width;
    this.dense = new Packer(width, true, blocks);
    this.sparse = new Packer(width, false, blocks);
  }

  void readAll(Iterator<InternalRow> rows) {
    rows.forEachRemaining(this::read);
    dense.flush();
    sparse.flush();
  }

  private void read(InternalRow row) {
    double label = input.label(row);
    double weight = input.weight(row);
    int[] indices = input.features().readInto(row, 0, this);
    input.prepare(room, indices);
    if (weight > 0) {
      (indices == null ? dense : sparse).add(label, weight, indices);
    }
  }

  @Override
  public Span roomFor(int length) {
    checkLength(length);
    room = dense.roomFor(length);
    return room;
  }

  @Override
  public Span roomForEntries(int length, int entries) {
    checkLength(length);
    room = sparse.roomFor(entries);
    return room;
  }

  private void checkLength(int length) {
    if (length != width) {
      throw Checks.badArgument(
          "Column '%s' holds vectors of length %d and of length %d; expected one length.",
          input.features().name(), length, width);
    }
  }
}
