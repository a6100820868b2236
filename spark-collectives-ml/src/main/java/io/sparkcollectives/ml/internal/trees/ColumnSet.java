package io.sparkcollectives.ml.internal.trees;

import java.util.stream.IntStream;

/**
 * The columns that a node chooses from, in the order that breaks ties.
 *
 * @param starts where each column's bins start among those of the set, and last their number
 * @param isAll whether it has every column, in ascending order
 */
record ColumnSet(int[] columns, int[] starts, boolean isAll) {
  static ColumnSet all(Binning binning) {
    return of(binning, IntStream.range(0, binning.columns()).toArray(), true);
  }

  static ColumnSet of(Binning binning, int[] columns, boolean isAll) {
    int[] starts = new int[columns.length + 1];
    for (int i = 0; i < columns.length; i++) {
      starts[i + 1] = Math.addExact(starts[i], binning.bins(columns[i]));
    }
    return new ColumnSet(columns, starts, isAll);
  }

  int size() {
    return columns.length;
  }

  int bins() {
    return starts[columns.length];
  }

  int bins(int position) {
    return starts[position + 1] - starts[position];
  }
}
