package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.Arrays;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Packs rows of one width and kind into blocks. */
final class Packer {
  /**
   * Just under 4 MiB, so that the collector gives a full block whole regions, and never moves it.
   */
  private static final int ENTRIES = (1 << 19) - 8;

  private static final int MOST_ROWS = 1 << 15;

  private final int width;
  private final boolean dense;
  private final Consumer<Block> full;
  private final double[] labels = new double[MOST_ROWS];
  private final double[] weights = new double[MOST_ROWS];
  private final int[] starts = new int[MOST_ROWS + 1];
  private int[] columns = new int[0];
  private double[] values = new double[0];
  private int rows;

  Packer(int width, boolean dense, Consumer<Block> full) {
    this.width = width;
    this.dense = dense;
    this.full = full;
  }

  /** The place for the next row's values. They count only once it is added. */
  Span roomFor(int entries) {
    if (rows == MOST_ROWS || entries > values.length - starts[rows]) {
      flush();
      if (entries > values.length) {
        values =
            new double
                [dense
                    ? entries * Math.max(1, Math.min(MOST_ROWS, ENTRIES / entries))
                    : Math.max(entries, ENTRIES)];
        columns = new int[dense ? 0 : values.length];
      }
    }
    return Span.of(Tensor.of(values)).slice(starts[rows], entries);
  }

  /** Keeps the row whose values are in place. {@code indices} is null if it is dense. */
  void add(double label, double weight, int @Nullable [] indices) {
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
    boolean handsOver = dense && entries == values.length;
    full.accept(
        new Block(
            width,
            Arrays.copyOf(labels, rows),
            Arrays.copyOf(weights, rows),
            Arrays.copyOf(starts, dense ? 0 : rows + 1),
            Arrays.copyOf(columns, dense ? 0 : entries),
            handsOver ? values : Arrays.copyOf(values, entries)));
    values = handsOver ? new double[0] : values;
    rows = 0;
  }
}
