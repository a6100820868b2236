package io.sparkcollectives.ml.internal.trees;

import java.util.Arrays;
import java.util.List;

/** Some binned rows, with their places in the tree that is growing. */
final class TreeBlock {
  /** What a row takes besides its bins. */
  static final int BYTES_PER_ROW = 5 * Double.BYTES + Integer.BYTES + Character.BYTES + 1;

  final int index;
  final List<Object> bins;
  final double[] labels;

  /** The labels again, in fewer cache lines; empty unless they are classes. */
  final char[] classes;

  /** Empty if all rows weigh 1. */
  final double[] weights;

  final long[] ids;

  /** What the tree fits: the labels themselves, unless the trees are boosted. */
  final double[] targets;

  /** The sum of the boosted trees so far; empty for a forest. */
  final double[] predictions;

  /** How often each row is in the tree's bag. */
  final byte[] copies;

  /** The numbers of the rows. Those of a node lie together, and those outside the bag come last. */
  final int[] order;

  /** For each node, where its rows start and end in {@link #order}. */
  private int[] ranges;

  /**
   * Makes a block of its stored arrays.
   *
   * @param fixed the labels, the classes, the weights, the ids and then the bins
   * @param changing what {@link #changing} or {@link #newChanging} gave
   */
  TreeBlock(int index, List<Object> fixed, List<Object> changing) {
    this.index = index;
    labels = (double[]) fixed.get(0);
    classes = (char[]) fixed.get(1);
    weights = (double[]) fixed.get(2);
    ids = (long[]) fixed.get(3);
    bins = fixed.subList(4, fixed.size());
    predictions = (double[]) changing.get(0);
    targets = predictions.length == 0 ? labels : (double[]) changing.get(1);
    copies = (byte[]) changing.get(2);
    order = (int[]) changing.get(3);
    ranges = (int[]) changing.get(4);
  }

  static List<Object> newChanging(int rows, boolean boosted) {
    int own = boosted ? rows : 0;
    return List.of(new double[own], new double[own], new byte[rows], new int[rows], new int[2]);
  }

  List<Object> changing() {
    return List.of(
        predictions, predictions.length == 0 ? predictions : targets, copies, order, ranges);
  }

  int rows() {
    return labels.length;
  }

  double weight(int row) {
    return weights.length == 0 ? 1 : weights[row];
  }

  int start(int node) {
    return ranges[2 * node];
  }

  int end(int node) {
    return ranges[2 * node + 1];
  }

  /** Begins a tree, whose root has the rows with a copy in the bag. */
  void plantRoot() {
    int inBag = 0;
    int outside = rows() - 1;
    for (int row = 0; row < rows(); row++) {
      // The row is written to both ends, and one of them keeps it. That takes no branch.
      int taken = -copies[row] >>> 31;
      order[inBag] = row;
      order[outside] = row;
      inBag += taken;
      outside -= 1 - taken;
    }
    ranges[1] = inBag;
  }

  /**
   * Gives a node's rows before {@code middle} to its left child, and the others to the right one.
   */
  void divide(int node, int left, int middle) {
    if (ranges.length < 2 * left + 4) {
      ranges = Arrays.copyOf(ranges, 4 * left + 4);
    }
    ranges[2 * left] = start(node);
    ranges[2 * left + 1] = middle;
    ranges[2 * left + 2] = middle;
    ranges[2 * left + 3] = end(node);
  }

  /**
   * Adds a node's sums, as a {@link Tree} has them, to those at {@code at}.
   *
   * @param classCount 0 for regression
   */
  void addSums(int node, int classCount, double[] sums, int at) {
    if (classCount == 0) {
      addMoments(start(node), end(node), sums, at);
      return;
    }
    long count = 0;
    for (int i = start(node), end = end(node); i < end; i++) {
      int row = order[i];
      count += copies[row];
      sums[at + classes[row]] += copies[row] * weight(row);
    }
    sums[at + classCount] += (double) count;
  }

  private void addMoments(int from, int to, double[] sums, int at) {
    double total = 0;
    double first = 0;
    double second = 0;
    long count = 0;
    for (int i = from; i < to; i++) {
      int row = order[i];
      double weight = copies[row] * weight(row);
      double weighted = weight * targets[row];
      count += copies[row];
      total += weight;
      first += weighted;
      second += weighted * targets[row];
    }
    sums[at] += total;
    sums[at + 1] += first;
    sums[at + 2] += second;
    sums[at + 3] += (double) count;
  }
}
