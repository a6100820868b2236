package io.sparkcollectives.examples.jobs;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.examples.input.BadInputException;
import io.sparkcollectives.examples.input.Sample;
import io.sparkcollectives.examples.input.SampleSet;
import java.io.Serializable;
import java.util.Arrays;
import java.util.stream.IntStream;
import java.util.stream.StreamSupport;

/**
 * The first split of a boosted regression tree, found as LightGBM's data-parallel learner does:
 * every rank makes histograms of its rows, reduceScatter gives each the sums for some features, and
 * the ranks' best splits are compared.
 */
public record BestSplit(int bins) implements Serializable {
  /**
   * Rows whose feature is at most the threshold go left.
   *
   * @param feature -1 if no split exists
   * @param gain by how much the sum of squared errors falls
   */
  public record TreeSplit(int feature, double threshold, double gain, long left, long right)
      implements Serializable {
    private static final TreeSplit NONE = new TreeSplit(-1, 0, 0, 0, 0);

    /** A tie goes to this split, which has the lower feature or threshold. */
    private TreeSplit better(TreeSplit later) {
      return later.gain > gain ? later : this;
    }
  }

  /** Each feature's range, cut into bins of equal width. */
  private record EqualWidthBins(double[] lows, double[] highs, int count) {
    double upperEdge(int feature, int bin) {
      return lows[feature] + (highs[feature] - lows[feature]) * (bin + 1) / count;
    }

    int of(int feature, double value) {
      double fraction = (value - lows[feature]) / (highs[feature] - lows[feature]);
      int bin = Math.max(0, Math.min(count - 1, (int) (fraction * count)));
      // Rounding must not put a value on the wrong side of the threshold that is reported.
      while (bin > 0 && value <= upperEdge(feature, bin - 1)) {
        bin--;
      }
      while (bin < count - 1 && value > upperEdge(feature, bin)) {
        bin++;
      }
      return bin;
    }
  }

  public TreeSplit find(SampleSet samples, int ranks) {
    int width = samples.width();
    long count = samples.count();
    if (2L * width * bins >= Integer.MAX_VALUE) {
      throw new BadInputException(
          "%d features of %d bins are too many; expected under 2^30 bins in all. Lower --bins.",
          width, bins);
    }
    return Collectives.on(samples.rows())
        .ranks(ranks)
        .run((comm, rows) -> findOnRank(comm, rows, width, count));
  }

  private TreeSplit findOnRank(Communicator comm, Iterable<Sample> rows, int width, long count) {
    double labels =
        StreamSupport.stream(rows.spliterator(), false).mapToDouble(Sample::label).sum();
    EqualWidthBins ranges = ranges(comm, rows, width);
    Tensor histograms = histograms(rows, ranges, comm.sum(labels) / count);
    double[] own = comm.reduceScatter(histograms, ReduceOp.SUM).toDoubleArray();
    if (comm.rank() == 0) {
      comm.log("summed " + width + " histograms of " + bins + " bins");
    }
    // reduceScatter gives each of the first (width % size) ranks one feature more.
    int feature = comm.rank() * (width / comm.size()) + Math.min(comm.rank(), width % comm.size());
    TreeSplit best = TreeSplit.NONE;
    for (int at = 0; at < own.length; at += 2 * bins, feature++) {
      double[] histogram = Arrays.copyOfRange(own, at, at + 2 * bins);
      best = best.better(bestOfFeature(feature, histogram, ranges, count));
    }
    return comm.allReduceObject(best, TreeSplit::better);
  }

  private EqualWidthBins ranges(Communicator comm, Iterable<Sample> rows, int width) {
    double[] lows = new double[width];
    double[] highs = new double[width];
    Arrays.fill(lows, Double.POSITIVE_INFINITY);
    Arrays.fill(highs, Double.NEGATIVE_INFINITY);
    long[] entries = new long[width];
    long count = 0;
    for (Sample row : rows) {
      count++;
      for (int i = 0; i < row.values().length; i++) {
        int feature = row.index(i);
        lows[feature] = Math.min(lows[feature], row.values()[i]);
        highs[feature] = Math.max(highs[feature], row.values()[i]);
        entries[feature]++;
      }
    }
    // A feature that some sparse row leaves out also has the value 0.
    for (int feature = 0; feature < width; feature++) {
      if (entries[feature] < count) {
        lows[feature] = Math.min(lows[feature], 0);
        highs[feature] = Math.max(highs[feature], 0);
      }
    }
    comm.allReduce(Tensor.of(lows), ReduceOp.MIN);
    comm.allReduce(Tensor.of(highs), ReduceOp.MAX);
    return new EqualWidthBins(lows, highs, bins);
  }

  /** Returns, for each feature and bin, the sum of the residuals and the number of rows. */
  private Tensor histograms(Iterable<Sample> rows, EqualWidthBins ranges, double mean) {
    int width = ranges.lows().length;
    double[] sums = new double[2 * width * bins];
    for (Sample row : rows) {
      for (int i = 0; i < row.values().length; i++) {
        int at = 2 * (row.index(i) * bins + ranges.of(row.index(i), row.values()[i]));
        sums[at] += row.label() - mean;
        sums[at + 1]++;
      }
    }
    return Tensor.of(sums, width, bins, 2);
  }

  private TreeSplit bestOfFeature(
      int feature, double[] histogram, EqualWidthBins ranges, long count) {
    // The zeros of sparse rows are what is missing from the totals; all residuals add up to 0.
    double residuals = IntStream.range(0, bins).mapToDouble(bin -> histogram[2 * bin]).sum();
    double rows = IntStream.range(0, bins).mapToDouble(bin -> histogram[2 * bin + 1]).sum();
    if (rows < count) {
      histogram[2 * ranges.of(feature, 0)] -= residuals;
      histogram[2 * ranges.of(feature, 0) + 1] += count - rows;
    }
    TreeSplit best = TreeSplit.NONE;
    double sum = 0;
    long left = 0;
    for (int bin = 0; bin < bins - 1; bin++) {
      sum += histogram[2 * bin];
      left += (long) histogram[2 * bin + 1];
      if (0 < left && left < count) {
        double gain = sum * sum / left + sum * sum / (count - left);
        double threshold = ranges.upperEdge(feature, bin);
        best = best.better(new TreeSplit(feature, threshold, gain, left, count - left));
      }
    }
    return best;
  }
}
