package io.sparkcollectives.ml.internal.trees;

import io.sparkcollectives.ml.internal.rows.Rows;
import java.util.Arrays;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/**
 * Finds the best split of a node in the histograms of its columns. The first of equal gains wins.
 */
final class SplitSearch {
  private static final double INVALID = Double.NEGATIVE_INFINITY;

  /** A smaller share of a node's weight is what rounding has left of none. */
  private static final double WEIGHTLESS = 1e-12;

  private final Binning binning;
  private final BinSums shape;
  private final TreeParams params;
  private final double minWeight;

  /** Up to so many categories, all subsets are tried. */
  private final int mostUnordered;

  private final double[] total;
  private final double[] left;
  private final double[] right;
  private final double[] one;

  // The node that is being searched.
  private double impurity;
  private double roundingGain;
  private double bestGain;
  private boolean leftIsSmaller;
  private @Nullable Candidate best;

  // Its column that is being searched.
  private double[] histograms = {};
  private int start;
  private int bins;

  SplitSearch(Rows rows, TreeParams params, Binning binning, BinSums shape) {
    this.binning = binning;
    this.shape = shape;
    this.params = params;
    this.minWeight = params.minWeightFraction() * rows.totals().weight();
    int halfTheBins = params.bins(rows.count()) / 2;
    this.mostUnordered =
        shape.classes() > 2 ? (int) (Math.log(halfTheBins + 1) / Math.log(2) + 1) : 0;
    this.total = new double[shape.lanes()];
    this.left = total.clone();
    this.right = total.clone();
    this.one = total.clone();
  }

  /**
   * Gives the best valid split by some of a node's columns, or null if they have none.
   *
   * @param sums the node's, as a {@link Tree} has them
   * @param positions those of the columns to search, ascending
   * @param ofPositions their histograms, one after the other
   */
  @Nullable Candidate best(
      double[] sums, ColumnSet columns, int[] positions, double[] ofPositions) {
    impurity = params.impurity().of(sums);
    roundingGain = shape.classes() == 0 && sums[0] > 0 ? Math.ulp(1.0) * sums[2] / sums[0] : 0;
    bestGain = INVALID;
    best = null;
    histograms = ofPositions;
    start = 0;
    for (int position : positions) {
      bins = columns.bins(position);
      Arrays.fill(total, 0);
      Arrays.fill(left, 0);
      for (int bin = 0; bin < bins; bin++) {
        addBin(bin, total);
      }
      if (!binning.isCategorical(columns.columns()[position])) {
        tryThresholds(position);
      } else if (bins <= mostUnordered) {
        trySubsets(position);
      } else {
        tryPrefixes(position);
      }
      start += bins * shape.lanes();
    }
    return best;
  }

  private void tryThresholds(int position) {
    int found = -1;
    for (int bin = 0; bin < bins - 1; bin++) {
      if (addBin(bin, left) && improves()) {
        found = bin;
      }
    }
    if (found >= 0) {
      best = new Candidate(bestGain, position, found, new BitSet(0), leftIsSmaller);
    }
  }

  private void trySubsets(int position) {
    for (int subset = 1; subset < 1 << (bins - 1); subset++) {
      BitSet categories = BitSet.valueOf(new long[] {subset});
      Arrays.fill(left, 0);
      categories.stream().forEach(category -> addBin(category, left));
      if (improves()) {
        best = new Candidate(bestGain, position, 0, categories, leftIsSmaller);
      }
    }
  }

  private void tryPrefixes(int position) {
    double[] keys = new double[bins];
    Arrays.setAll(keys, this::sortKey);
    Integer[] order = new Integer[bins];
    Arrays.setAll(order, category -> category);
    Arrays.sort(order, (a, b) -> Double.compare(keys[a], keys[b]));
    int found = -1;
    for (int i = 0; i < bins - 1; i++) {
      if (addBin(order[i], left) && improves()) {
        found = i;
      }
    }
    if (found >= 0) {
      BitSet categories = new BitSet();
      Arrays.stream(order, 0, found + 1).forEach(categories::set);
      best = new Candidate(bestGain, position, 0, categories, leftIsSmaller);
    }
  }

  /**
   * The mean label, the weight of class 1, or the impurity. Categories without weight come last.
   */
  private double sortKey(int category) {
    Arrays.fill(one, 0);
    addBin(category, one);
    double weight = shape.weight(one);
    if (weight <= WEIGHTLESS * shape.weight(total)) {
      return Double.MAX_VALUE;
    }
    return switch (shape.classes()) {
      case 0 -> one[1] / weight;
      case 2 -> one[1];
      default -> params.impurity().ofClasses(one, shape.classes(), weight);
    };
  }

  /**
   * Adds a bin that has rows, and tells if it has. An empty one may hold what a subtraction has
   * left.
   */
  private boolean addBin(int bin, double[] sums) {
    int lanes = sums.length;
    boolean countsApart = shape.weighted() || shape.classes() == 0;
    if (countsApart && histograms[start + (shape.weighted() ? lanes - 1 : 0) * bins + bin] == 0) {
      return false;
    }
    double any = 0;
    for (int lane = 0; lane < lanes; lane++) {
      double value = histograms[start + lane * bins + bin];
      sums[lane] += value;
      any += value;
    }
    return countsApart || any != 0;
  }

  /**
   * Whether the split that {@link #left} stands for is the best so far, whose gain it then notes.
   */
  private boolean improves() {
    for (int lane = 0; lane < total.length; lane++) {
      right[lane] = total[lane] - left[lane];
    }
    double leftWeight = shape.weight(left);
    double rightWeight = shape.weight(right);
    double lighter = Math.min(leftWeight, rightWeight);
    if (shape.count(left) < params.minInstances()
        || shape.count(right) < params.minInstances()
        || (lighter < minWeight && minWeight > 0)) {
      return false;
    }
    double gain =
        lighter <= WEIGHTLESS * (leftWeight + rightWeight) ? 0 : gain(leftWeight, rightWeight);
    if (gain < params.minGain() || !(gain > bestGain)) {
      return false;
    }
    bestGain = gain;
    leftIsSmaller = shape.count(left) <= shape.count(right);
    return true;
  }

  private double gain(double leftWeight, double rightWeight) {
    double leftShare = leftWeight / (leftWeight + rightWeight);
    double rightShare = rightWeight / (leftWeight + rightWeight);
    if (shape.classes() > 0) {
      return impurity
          - leftShare * params.impurity().ofClasses(left, shape.classes(), leftWeight)
          - rightShare * params.impurity().ofClasses(right, shape.classes(), rightWeight);
    }
    double gap = left[1] / leftWeight - right[1] / rightWeight;
    double gain = leftShare * rightShare * gap * gap;
    return gain > roundingGain ? gain : 0;
  }
}
