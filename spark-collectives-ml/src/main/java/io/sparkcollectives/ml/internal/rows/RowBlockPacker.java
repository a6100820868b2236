package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.Arrays;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Packs rows of one width, either all dense or all sparse, into blocks. */
final class RowBlockPacker {
  /** Just under 4 MiB, so that G1 gives a full block whole regions and never copies it. */
  private static final int BLOCK_ENTRIES = (1 << 19) - 8;

  private static final int MAX_ROWS = 1 << 15;

  private final boolean dense;
  private final Consumer<RowBlock> output;
  private final double[] labels = new double[MAX_ROWS];
  private final double[] weights = new double[MAX_ROWS];
  private final int[] starts = new int[MAX_ROWS + 1];
  private final long[] ids;
  private int[] columns = new int[0];
  private double[] values = new double[0];
  private int width;
  private int rows;

  RowBlockPacker(boolean dense, boolean numbered, Consumer<RowBlock> output) {
    this.ids = new long[numbered ? MAX_ROWS : 0];

    this.dense = dense;
    this.output = output;
  }

  /** Returns the place for the next row's values. The row is kept only if {@link #add} follows. */
  Span roomFor(int length, int entries) {
    width = length;
    if (rows == MAX_ROWS || entries > values.length - starts[rows]) {
      flush();
      if (entries > values.length) {
        int denseRows = Math.max(1, Math.min(MAX_ROWS, BLOCK_ENTRIES / entries));
        values = new double[dense ? entries * denseRows : Math.max(entries, BLOCK_ENTRIES)];
        columns = new int[dense ? 0 : values.length];
      }
    }
    return Span.of(Tensor.of(values)).slice(starts[rows], entries);
  }

  /** Keeps the row that was written to {@link #roomFor}. A dense row has no {@code indices}. */
  void add(double label, double weight, long id, int @Nullable [] indices) {
    if (ids.length > 0) {
      ids[rows] = id;
    }
    if (indices != null) {
      System.arraycopy(indices, 0, columns, starts[rows], indices.length);
    }
    labels[rows] = label;
    weights[rows] = weight;
    starts[rows + 1] = starts[rows] + (indices == null ? width : indices.length);
    rows++;
  }

  void flush() {
    if (rows == 0) {
      return;
    }
    int entries = starts[rows];
    // A full dense array goes to the block without a copy.
    boolean handsOver = dense && entries == values.length;
    output.accept(
        new RowBlock(
            width,
            Arrays.copyOf(labels, rows),
            Arrays.copyOf(weights, rows),
            Arrays.copyOf(starts, dense ? 0 : rows + 1),
            Arrays.copyOf(columns, dense ? 0 : entries),
            handsOver ? values : Arrays.copyOf(values, entries),
            Arrays.copyOf(ids, Math.min(rows, ids.length))));
    values = handsOver ? new double[0] : values;
    rows = 0;
  }
}
