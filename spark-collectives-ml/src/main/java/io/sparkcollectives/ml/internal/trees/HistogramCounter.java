package io.sparkcollectives.ml.internal.trees;

import java.util.Arrays;

/**
 * Adds a block's rows of one node to that node's histogram.
 *
 * <p>The inner loop makes one addition of integers for each value. To that end a run of rows is
 * scaled by a power of two, so that its sum just fits into a long above the bits that count the
 * rows. That leaves at least 40 bits of the run's sum, and whole numbers stay exact.
 */
final class HistogramCounter {
  private static final int SHORTEST_RUN = 4096;

  /** A run makes at least this many additions for each sum that it must then hand over. */
  private static final int ADDITIONS_PER_SUM = 16;

  private static final int NO_LANE = -1;

  private final BinLayout layout;
  private final BinSums shape;
  private final int countLane;
  private long[] sums = {};

  // The run that is being added.
  private int[] rows = {};
  private double[] terms = {};
  private long[] values = {};

  /** The rows of a run of all classes, sorted by class. */
  private int[] byClass = {};

  /** Where a run goes: {@code histograms[places[i]...]} is the histogram of the i-th column. */
  record Destination(ColumnSet columns, int[] places, double[] histograms) {}

  HistogramCounter(BinLayout layout, BinSums shape) {
    this.layout = layout;
    this.shape = shape;
    this.countLane = shape.weighted() ? shape.lanes() - 1 : NO_LANE;
  }

  void add(TreeBlock block, int node, Destination target) {
    int bins = target.columns().bins();
    int total = block.end(node) - block.start(node);
    if (bins == 0 || total == 0) {
      return;
    }
    double paying =
        (double) ADDITIONS_PER_SUM
            * bins
            * shape.lanes()
            / layout.additions(block.bins, target.columns());
    int run = (int) Math.min(total, Math.max(SHORTEST_RUN, paying));
    sums = sums.length < bins ? new long[bins] : sums;
    if (rows.length < run) {
      rows = new int[run];
      terms = new double[run];
      values = new long[run];
      byClass = new int[run];
    }
    for (int from = block.start(node); from < block.end(node); from += run) {
      int count = Math.min(run, block.end(node) - from);
      if (shape.classes() > 0) {
        addClasses(block, from, count, target);
        continue;
      }
      System.arraycopy(block.order, from, rows, 0, count);
      if (shape.weighted()) {
        addLane(block, count, false, 0, countLane, target);
      }
      addLane(block, count, true, 1, shape.weighted() ? NO_LANE : 0, target);
    }
  }

  private void addClasses(TreeBlock block, int from, int count, Destination target) {
    int[] ends = new int[shape.classes() + 1];
    for (int i = 0; i < count; i++) {
      rows[i] = block.classes[block.order[from + i]];
      ends[rows[i] + 1]++;
    }
    for (int c = 0; c < shape.classes(); c++) {
      ends[c + 1] += ends[c];
    }
    for (int i = 0; i < count; i++) {
      byClass[ends[rows[i]]++] = block.order[from + i];
    }
    for (int c = 0, start = 0; c < shape.classes(); start = ends[c++]) {
      if (ends[c] > start) {
        System.arraycopy(byClass, start, rows, 0, ends[c] - start);
        addLane(block, ends[c] - start, false, c, countLane, target);
      }
    }
  }

  /** Adds w or wy to one lane, and the rows' copies to another unless that is {@link #NO_LANE}. */
  private void addLane(
      TreeBlock block,
      int count,
      boolean timesTarget,
      int lane,
      int copiesLane,
      Destination target) {
    long copies = 0;
    for (int i = 0; i < count; i++) {
      values[i] = block.copies[rows[i]];
      copies += values[i];
    }
    int countBits = copiesLane == NO_LANE ? 0 : Long.SIZE - Long.numberOfLeadingZeros(copies);
    double unit = timesTarget || shape.weighted() ? scale(block, count, timesTarget, countBits) : 1;
    layout.add(block.bins, rows, values, count, target.columns(), sums);
    handOver(lane, copiesLane, countBits, unit, target);
  }

  /**
   * Puts each row's term above the low bits of its value, which keep its copies. Gives the terms'
   * unit.
   */
  private double scale(TreeBlock block, int count, boolean timesTarget, int countBits) {
    double magnitude = 0;
    for (int i = 0; i < count; i++) {
      terms[i] =
          (int) values[i] * block.weight(rows[i]) * (timesTarget ? block.targets[rows[i]] : 1);
      magnitude += Math.abs(terms[i]);
    }
    long countMask = (1L << countBits) - 1;
    double scale =
        Math.scalb(
            1.0, Math.min(Double.MAX_EXPONENT, 61 - countBits - Math.getExponent(magnitude)));
    for (int i = 0; i < count; i++) {
      values[i] = ((long) Math.rint(terms[i] * scale) << countBits) + (values[i] & countMask);
    }
    return 1 / scale;
  }

  private void handOver(int lane, int copiesLane, int countBits, double unit, Destination target) {
    ColumnSet columns = target.columns();
    double[] histograms = target.histograms();
    long countMask = (1L << countBits) - 1;
    for (int i = 0; i < columns.size(); i++) {
      int bins = columns.bins(i);
      int source = columns.starts()[i];
      int weights = target.places()[i] + lane * bins;
      for (int bin = 0; bin < bins; bin++) {
        histograms[weights + bin] += unit * (double) (sums[source + bin] >> countBits);
      }
      int counts = target.places()[i] + copiesLane * bins;
      for (int bin = 0; copiesLane != NO_LANE && bin < bins; bin++) {
        histograms[counts + bin] += (double) (sums[source + bin] & countMask);
      }
    }
    Arrays.fill(sums, 0, columns.bins(), 0);
  }
}
