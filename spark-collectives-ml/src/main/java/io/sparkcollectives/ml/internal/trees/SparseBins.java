package io.sparkcollectives.ml.internal.trees;

import io.sparkcollectives.ml.internal.rows.RowBlock;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Bins in CSR form. An entry is a bin's number among those of all columns, so it tells its column
 * too. The bin that holds the value 0 is not stored: its sum is what the other bins leave.
 */
final class SparseBins implements BinLayout {
  private final Binning binning;
  private final int[] firstBins;
  private final int[] zeroBins;

  /** For each entry, its place among the bins of the columns that are being added, or -1. */
  private final int[] places;

  private IntStream.Builder builtStarts = IntStream.builder().add(0);
  private int[] built = {};
  private int length;

  SparseBins(Binning binning) {
    this.binning = binning;
    this.firstBins = ColumnSet.all(binning).starts();
    this.zeroBins =
        IntStream.range(0, binning.columns()).map(column -> binning.bin(column, 0)).toArray();
    this.places = new int[firstBins[binning.columns()]];
    Arrays.fill(places, -1);
  }

  @Override
  public void append(RowBlock block, int row) {
    int from = block.start(row);
    int to = block.start(row + 1);
    if (length + to - from > built.length) {
      built = Arrays.copyOf(built, 2 * (length + to - from));
    }
    for (int entry = from; entry < to; entry++) {
      int column = binning.column(block.column(row, entry));
      if (column >= 0) {
        int bin = binning.bin(column, block.values()[entry]);
        built[length] = firstBins[column] + bin;
        length += bin == zeroBins[column] ? 0 : 1;
      }
    }
    builtStarts.add(length);
  }

  @Override
  public long bytes() {
    return (long) Integer.BYTES * length;
  }

  @Override
  public List<Object> take() {
    List<Object> arrays = List.of(builtStarts.build().toArray(), Arrays.copyOf(built, length));
    builtStarts = IntStream.builder().add(0);
    built = new int[0];
    length = 0;
    return arrays;
  }

  @Override
  public void read(List<Object> arrays, int column, int[] rows, int from, int to, int[] bins) {
    int[] starts = (int[]) arrays.get(0);
    int[] entries = (int[]) arrays.get(1);
    int first = firstBins[column];
    for (int i = from; i < to; i++) {
      int end = starts[rows[i] + 1];
      int found = Arrays.binarySearch(entries, starts[rows[i]], end, first);
      int at = found < 0 ? ~found : found;
      bins[i - from] =
          at < end && entries[at] < firstBins[column + 1] ? entries[at] - first : zeroBins[column];
    }
  }

  @Override
  public double additions(List<Object> arrays, ColumnSet columns) {
    return (double) ((int[]) arrays.get(1)).length / ((int[]) arrays.get(0)).length;
  }

  @Override
  public void add(
      List<Object> arrays, int[] rows, long[] values, int count, ColumnSet columns, long[] sums) {
    int[] starts = (int[]) arrays.get(0);
    int[] entries = (int[]) arrays.get(1);
    long total = 0;
    setPlaces(columns, true);
    for (int i = 0; i < count; i++) {
      total += values[i];
      for (int at = starts[rows[i]], end = starts[rows[i] + 1]; at < end; at++) {
        int place = columns.isAll() ? entries[at] : places[entries[at]];
        if (place >= 0) {
          sums[place] += values[i];
        }
      }
    }
    setPlaces(columns, false);
    for (int i = 0; i < columns.size(); i++) {
      long rest = total;
      for (int at = columns.starts()[i]; at < columns.starts()[i + 1]; at++) {
        rest -= sums[at];
      }
      sums[columns.starts()[i] + zeroBins[columns.columns()[i]]] = rest;
    }
  }

  private void setPlaces(ColumnSet columns, boolean inUse) {
    for (int i = 0; !columns.isAll() && i < columns.size(); i++) {
      for (int bin = 0; bin < columns.bins(i); bin++) {
        places[firstBins[columns.columns()[i]] + bin] = inUse ? columns.starts()[i] + bin : -1;
      }
    }
  }
}
