package io.sparkcollectives.ml.internal.trees;

import io.sparkcollectives.ml.internal.rows.RowBlock;
import java.util.Arrays;
import java.util.List;

/** Bins of a byte each, row after row. An int, or <i>word</i>, holds those of four columns. */
final class DenseBins implements BinLayout {
  /**
   * So many rows are counted together. A cache line of each fits the first cache beside the sums.
   */
  private static final int GROUP_ROWS = 128;

  private static final int WORDS_PER_CACHE_LINE = 16;

  private final Binning binning;

  /**
   * Whether a block also has its bins column by column. Boosting spends more on parting rows than
   * on counting them.
   */
  private final boolean hasColumns;

  private final int wordsPerRow;
  private final int[] zeros;

  /** Where each row of the group starts. */
  private final int[] starts = new int[GROUP_ROWS];

  /**
   * Each column's sums. Their lengths are powers of two, so that a mask replaces the check of an
   * index.
   */
  private final long[][] byColumn;

  /** Keeps the JIT from dropping the loads that only fill the cache. */
  @SuppressWarnings("UnusedVariable")
  private int touched;

  private int[] built = {};
  private int length;

  DenseBins(Binning binning, boolean hasColumns) {
    this.hasColumns = hasColumns;
    this.binning = binning;
    this.wordsPerRow = (binning.columns() + 3) / 4;
    this.zeros = new int[wordsPerRow];
    this.byColumn = new long[4 * wordsPerRow][1];
    for (int column = 0; column < binning.columns(); column++) {
      zeros[column / 4] |= binning.bin(column, 0) << shift(column);
      byColumn[column] = new long[Integer.highestOneBit(2 * binning.bins(column) - 1)];
    }
  }

  private static int shift(int column) {
    return (column & 3) * Byte.SIZE;
  }

  @Override
  public void append(RowBlock block, int row) {
    if (length + wordsPerRow > built.length) {
      built = Arrays.copyOf(built, 2 * (length + wordsPerRow));
    }
    double[] values = block.values();
    int first = block.start(row);
    if (block.isDense()) {
      for (int column = 0; column < binning.columns(); column++) {
        built[length + (column >> 2)] |=
            binning.bin(column, values[first + binning.feature(column)]) << shift(column);
      }
    } else {
      System.arraycopy(zeros, 0, built, length, wordsPerRow);
      for (int entry = first, end = block.start(row + 1); entry < end; entry++) {
        int column = binning.column(block.columns()[entry]);
        if (column >= 0) {
          int at = length + (column >> 2);
          built[at] =
              (built[at] & ~(255 << shift(column)))
                  | (binning.bin(column, values[entry]) << shift(column));
        }
      }
    }
    length += wordsPerRow;
  }

  @Override
  public long bytes() {
    return (long) Integer.BYTES * length;
  }

  @Override
  public List<Object> take() {
    int[] words = Arrays.copyOf(built, length);
    built = new int[0];
    length = 0;
    return hasColumns ? List.of(words, transposed(words)) : List.of(words);
  }

  private byte[] transposed(int[] words) {
    int rows = words.length / Math.max(1, wordsPerRow);
    byte[] columns = new byte[rows * binning.columns()];
    for (int from = 0; from < rows; from += GROUP_ROWS) {
      int to = Math.min(rows, from + GROUP_ROWS);
      for (int column = 0; column < binning.columns(); column++) {
        for (int row = from; row < to; row++) {
          columns[column * rows + row] =
              (byte) (words[row * wordsPerRow + (column >> 2)] >>> shift(column));
        }
      }
    }
    return columns;
  }

  @Override
  public void read(List<Object> arrays, int column, int[] rows, int from, int to, int[] bins) {
    if (hasColumns) {
      byte[] columns = (byte[]) arrays.get(1);
      int first = columns.length / binning.columns() * column;
      for (int i = from; i < to; i++) {
        bins[i - from] = columns[first + rows[i]] & 255;
      }
      return;
    }
    int[] words = (int[]) arrays.get(0);
    int stride = wordsPerRow;
    int word = column >> 2;
    int shift = shift(column);
    for (int i = from; i < to; i++) {
      bins[i - from] = (words[rows[i] * stride + word] >>> shift) & 255;
    }
  }

  @Override
  public double additions(List<Object> arrays, ColumnSet columns) {
    return columns.size();
  }

  @Override
  public void add(
      List<Object> arrays, int[] rows, long[] values, int count, ColumnSet columns, long[] sums) {
    int[] words = (int[]) arrays.get(0);
    for (int from = 0; from < count; from += GROUP_ROWS) {
      int size = Math.min(GROUP_ROWS, count - from);
      locate(words, rows, from, size);
      if (columns.isAll()) {
        for (int word = 0; word < wordsPerRow; word++) {
          addWord(words, word, values, from, size);
        }
      } else {
        for (int column : columns.columns()) {
          addColumn(words, column, values, from, size);
        }
      }
    }
    for (int i = 0; i < columns.size(); i++) {
      long[] own = byColumn[columns.columns()[i]];
      System.arraycopy(own, 0, sums, columns.starts()[i], columns.bins(i));
      Arrays.fill(own, 0);
    }
  }

  /**
   * Finds a group's rows, and draws short ones into the cache. In so small a loop the misses
   * overlap.
   */
  private void locate(int[] words, int[] rows, int from, int size) {
    int stride = wordsPerRow;
    int last = Math.min(stride, WORDS_PER_CACHE_LINE) - 1;
    int any = 0;
    for (int i = 0; i < size; i++) {
      int start = rows[from + i] * stride;
      starts[i] = start;
      any |= words[start] | words[start + last];
    }
    touched = any;
  }

  private void addColumn(int[] words, int column, long[] values, int from, int size) {
    int[] rows = starts;
    long[] sums = byColumn[column];
    int word = column >> 2;
    int shift = shift(column);
    for (int i = 0; i < size; i++) {
      sums[(words[rows[i] + word] >>> shift) & (sums.length - 1)] += values[from + i];
    }
  }

  private void addWord(int[] words, int word, long[] values, int from, int size) {
    int[] rows = starts;
    long[] first = byColumn[4 * word];
    long[] second = byColumn[4 * word + 1];
    long[] third = byColumn[4 * word + 2];
    long[] fourth = byColumn[4 * word + 3];
    for (int i = 0; i < size; i++) {
      int bins = words[rows[i] + word];
      long value = values[from + i];
      first[bins & (first.length - 1)] += value;
      second[(bins >>> 8) & (second.length - 1)] += value;
      third[(bins >>> 16) & (third.length - 1)] += value;
      fourth[(bins >>> 24) & (fourth.length - 1)] += value;
    }
  }
}
