package io.sparkcollectives.examples.jobs;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.examples.input.Sample;
import java.util.Arrays;
import java.util.List;
import java.util.function.DoubleBinaryOperator;
import java.util.stream.IntStream;

/**
 * MLlib's objective: the mean log loss, plus half the penalty times the squared weights of the
 * standardised features. A point is this rank's slice of those weights; the intercept comes last.
 */
final class LogisticLoss implements ShardedLbfgs.Objective {
  private final Communicator comm;
  private final List<Sample> samples;
  private final double penalty;
  private final int width;
  private final long count;
  private final int[] slices;
  private final int first;

  /** Of this rank's features. A constant one has the scale 0, and so keeps the weight 0. */
  private final double[] means;

  private final double[] scales;

  /** The only arrays as wide as the model. */
  private final double[] weights;

  private final double[] sums;

  LogisticLoss(Communicator comm, List<Sample> samples, int width, double penalty) {
    this.comm = comm;
    this.samples = samples;
    this.penalty = penalty;
    this.width = width;
    this.count = comm.sum((long) samples.size());
    this.slices =
        IntStream.range(0, comm.size()).map(rank -> (width + 1 + rank) / comm.size()).toArray();
    this.first = IntStream.of(slices).limit(comm.rank()).sum();
    this.weights = new double[width + 1];
    this.sums = new double[width + 1];
    this.means = new double[slices[comm.rank()]];
    this.scales = new double[means.length];
    standardise();
  }

  /** In two passes, so that a large mean does not swallow the variance. */
  private void standardise() {
    samples.forEach(sample -> Vectors.addScaled(1.0 / count, sample, sums, 0));
    comm.allReduceInto(Tensor.of(sums), ReduceOp.SUM, Tensor.of(weights));
    System.arraycopy(weights, first, means, 0, means.length);
    double[] entries = new double[means.length];
    sumOverEntries((value, mean) -> 1, entries);
    sumOverEntries((value, mean) -> (value - mean) * (value - mean), scales);
    for (int j = 0; j < scales.length; j++) {
      double deviation =
          Math.sqrt(
              (scales[j] + (count - entries[j]) * means[j] * means[j]) / Math.max(1, count - 1));
      scales[j] = deviation > 1e-11 * Math.abs(means[j]) ? 1 / deviation : 0;
    }
  }

  private void sumOverEntries(DoubleBinaryOperator ofValueAndMean, double[] own) {
    Arrays.fill(sums, 0);
    for (Sample sample : samples) {
      for (int i = 0; i < sample.values().length; i++) {
        sums[sample.index(i)] +=
            ofValueAndMean.applyAsDouble(sample.values()[i], weights[sample.index(i)]);
      }
    }
    comm.reduceScatterInto(Tensor.of(sums), ReduceOp.SUM, slices, Tensor.of(own));
  }

  int first() {
    return first;
  }

  /** The best model without features. */
  double[] start() {
    double positives = comm.sum(samples.stream().mapToDouble(Sample::label).sum());
    if (positives == 0 || positives == count) {
      throw new IllegalArgumentException(
          "All " + count + " rows have the same label; expected two classes.");
    }
    double[] point = new double[means.length];
    if (hasIntercept()) {
      point[point.length - 1] = Math.log(positives / (count - positives));
    }
    return point;
  }

  /** The last rank has the longest slice, so it is never empty. */
  private boolean hasIntercept() {
    return comm.rank() == comm.size() - 1;
  }

  /** This rank's slice of the weights of the features as they are given. A collective call. */
  Tensor unscaled(double[] point) {
    double shift = 0;
    for (int j = 0; j < point.length; j++) {
      weights[first + j] = point[j] * scales[j];
      shift += weights[first + j] * means[j];
    }
    shift = comm.sum(shift);
    if (hasIntercept()) {
      weights[width] = point[point.length - 1] - shift;
    }
    return Tensor.of(weights).slice(first, first + point.length);
  }

  @Override
  public double evaluate(double[] point, double[] gradient) {
    comm.allGatherVInto(unscaled(point), slices, Tensor.of(weights));
    Arrays.fill(sums, 0);
    double[] lossAndError = new double[2];
    for (Sample sample : samples) {
      double margin = weights[width] + Vectors.dot(sample, weights);
      double small = Math.exp(-Math.abs(margin));
      double error = (margin >= 0 ? 1 : small) / (1 + small) - sample.label();
      lossAndError[0] +=
          (Math.max(margin, 0) - sample.label() * margin + Math.log1p(small)) / count;
      lossAndError[1] += error / count;
      Vectors.addScaled(error / count, sample, sums, 0);
    }
    comm.reduceScatterInto(Tensor.of(sums), ReduceOp.SUM, slices, Tensor.of(gradient));
    double intercept = hasIntercept() ? point[point.length - 1] : 0;
    lossAndError[0] += penalty / 2 * (Vectors.dot(point, point) - intercept * intercept);
    comm.allReduce(Tensor.of(lossAndError), ReduceOp.SUM);
    double meanError = lossAndError[1];
    for (int j = 0; j < point.length; j++) {
      gradient[j] = (gradient[j] - means[j] * meanError) * scales[j] + penalty * point[j];
    }
    if (hasIntercept()) {
      gradient[point.length - 1] = meanError;
    }
    return lossAndError[0];
  }
}
