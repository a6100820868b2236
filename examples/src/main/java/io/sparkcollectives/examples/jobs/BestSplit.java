package io.sparkcollectives.examples.jobs;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.examples.input.Sample;
import io.sparkcollectives.examples.input.Samples;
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
  public record Split(int feature, double threshold, double gain, long left, long right)
      implements Serializable {
    private static final Split NONE = new Split(-1, 0, 0, 0, 0);

    /** A tie goes to this one, which has the lower feature or threshold. */
    private Split or(Split later) {
      return later.gain > gain ? later : this;
    }
  }

  /** Each feature's range, cut into bins of equal width. */
  private record Bins(double[] lows, double[] highs, int count) {
    double upperEdge(int feature, int bin) {
      return lows[feature] + (highs[feature] - lows[feature]) * (bin + 1) / count;
    }

    int of(int feature, double value) {
      int bin =
          Math.max(
              0,
              Math.min(
                  count - 1,
                  (int) ((value - lows[feature]) / (highs[feature] - lows[feature]) * count)));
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

  public Split find(Samples samples, int ranks, Progress progress) {
    int width = samples.width();
    long count = samples.count();
    if (2L * width * bins >= Integer.MAX_VALUE) {
      throw new IllegalArgumentException(
          width
              + " features of "
              + bins
              + " bins are too many; expected under 2^30 bins in all. Lower --bins.");
    }
    return Collectives.on(samples.rows())
        .ranks(ranks)
        .run(
            (comm, rows) -> {
              double mean =
                  comm.sum(
                          StreamSupport.stream(rows.spliterator(), false)
                              .mapToDouble(Sample::label)
                              .sum())
                      / count;
              Bins ranges = ranges(comm, rows, width);
              double[] own =
                  comm.reduceScatter(histograms(rows, ranges, mean), ReduceOp.SUM).toDoubleArray();
              progress.report(comm, "summed %d histograms of %d bins", width, bins);
              int first =
                  comm.rank() * (width / comm.size()) + Math.min(comm.rank(), width % comm.size());
              Split best = Split.NONE;
              for (int at = 0; at < own.length; at += 2 * bins) {
                best =
                    best.or(
                        scan(
                            first + at / (2 * bins),
                            Arrays.copyOfRange(own, at, at + 2 * bins),
                            ranges,
                            count));
              }
              return comm.allReduceObject(best, Split::or);
            });
  }

  private Bins ranges(Communicator comm, Iterable<Sample> rows, int width) {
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
    for (int feature = 0; feature < width; feature++) {
      if (entries[feature] < count) {
        lows[feature] = Math.min(lows[feature], 0);
        highs[feature] = Math.max(highs[feature], 0);
      }
    }
    comm.allReduce(Tensor.of(lows), ReduceOp.MIN);
    comm.allReduce(Tensor.of(highs), ReduceOp.MAX);
    return new Bins(lows, highs, bins);
  }

  /** For each feature and bin, the sum of the residuals and the number of rows. */
  private Tensor histograms(Iterable<Sample> rows, Bins ranges, double mean) {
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

  private Split scan(int feature, double[] histogram, Bins ranges, long count) {
    // The zeros of sparse rows are what is missing from the totals; all residuals add up to 0.
    double residuals = IntStream.range(0, bins).mapToDouble(bin -> histogram[2 * bin]).sum();
    double rows = IntStream.range(0, bins).mapToDouble(bin -> histogram[2 * bin + 1]).sum();
    if (rows < count) {
      histogram[2 * ranges.of(feature, 0)] -= residuals;
      histogram[2 * ranges.of(feature, 0) + 1] += count - rows;
    }
    Split best = Split.NONE;
    double sum = 0;
    long left = 0;
    for (int bin = 0; bin < bins - 1; bin++) {
      sum += histogram[2 * bin];
      left += (long) histogram[2 * bin + 1];
      if (0 < left && left < count) {
        best =
            best.or(
                new Split(
                    feature,
                    ranges.upperEdge(feature, bin),
                    sum * sum / left + sum * sum / (count - left),
                    left,
                    count - left));
      }
    }
    return best;
  }
}
