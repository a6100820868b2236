package io.sparkcollectives.ml.internal.solve;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.ml.internal.rows.Block;
import io.sparkcollectives.ml.internal.rows.Moments;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.util.Arrays;

/**
 * The mean loss and the L2 penalty of a linear model on standardized features. A point has a few
 * values for each feature, and last the intercepts. The rows stay as they are given: the scales and
 * the centring are folded into the coefficients.
 */
final class LinearObjective implements QuasiNewton.Objective {
  enum Intercept {
    NONE,
    FITTED,
    /** Features and label are centred, so the best one is 0. */
    IMPLIED
  }

  private final Rows rows;
  private final Loss loss;
  private final int sets;
  private final Penalty penalty;
  private final Intercept intercept;
  private final Shards shards;

  /** Of this rank's features. A constant one has the scale 0, and so keeps the coefficient 0. */
  private final double[] scales;

  private final double[] means;
  private final boolean ownsIntercepts;
  private final double[] coefficients;
  private final double[] sums;

  LinearObjective(Rows rows, Loss loss, int sets, Penalty penalty, Intercept intercept) {
    this.rows = rows;
    this.loss = loss;
    this.sets = sets;
    this.penalty = penalty;
    this.intercept = intercept;
    int length = rows.lengthFor(sets, "sets of coefficients") + sets;
    Moments moments = rows.moments();
    shards = new Shards(rows.comm(), rows.width() + 1, sets);
    rows.reserve(
        2.0 * length
            + 3.0 * rows.width()
            + (2.0 + (double) QuasiNewton.VECTORS * sets) * shards.count(),
        "Training "
            + sets
            + (sets == 1 ? " set" : " sets")
            + " of coefficients on "
            + rows.comm().size()
            + " ranks");
    ownsIntercepts = shards.count() > 0 && shards.first() + shards.count() > rows.width();
    scales = new double[shards.count() - (ownsIntercepts ? 1 : 0)];
    means = new double[scales.length];
    for (int j = 0; j < scales.length; j++) {
      double deviation = moments.deviation(shards.first() + j);
      scales[j] = deviation > 0 ? 1 / deviation : 0;
      means[j] = intercept == Intercept.NONE ? 0 : moments.mean(shards.first() + j);
    }
    coefficients = new double[length];
    sums = new double[length];
  }

  /** Starts with no coefficients. {@code orthantWise} asks for OWL-QN. */
  LinearModel minimise(double[] intercepts, Stopping stopping, boolean orthantWise) {
    double[] start = new double[shards.count() * sets];
    if (ownsIntercepts && intercept == Intercept.FITTED) {
      System.arraycopy(intercepts, 0, start, scales.length * sets, sets);
    }
    double[] l1 = orthantWise ? new double[start.length] : null;
    for (int j = 0; l1 != null && j < scales.length; j++) {
      Arrays.fill(l1, j * sets, (j + 1) * sets, penalty.l1(scales[j]));
    }
    QuasiNewton search = new QuasiNewton(this, shards::sum, start, l1);
    double[] history = search.minimise(stopping, rows::log);
    double[] offsets = spread(search.point());
    return new LinearModel(
        rows.columns(), Arrays.copyOf(coefficients, rows.width() * sets), offsets, history);
  }

  /** Gives all ranks the coefficients of the features as they are, and the intercepts for those. */
  private double[] spread(double[] point) {
    double[] offsets = new double[sets];
    int first = shards.first() * sets;
    for (int c = 0; c < sets; c++) {
      double offset = ownsIntercepts ? point[scales.length * sets + c] : 0;
      for (int j = 0, i = c; j < scales.length; j++, i += sets) {
        coefficients[first + i] = point[i] * scales[j];
        offset -= coefficients[first + i] * means[j];
      }
      offsets[c] = offset;
    }
    shards.gather(coefficients);
    shards.sum(offsets);
    return offsets;
  }

  @Override
  public double evaluate(double[] point, double[] gradient) {
    double[] offsets = spread(point);
    double[] totals = new double[sets + 1];
    Arrays.fill(sums, 0);
    rows.products()
        .multiplyAndBack(
            rows,
            coefficients,
            sets,
            (block, first, count, margins) -> judge(block, first, count, margins, offsets, totals),
            sums);
    rows.comm().allReduce(Tensor.of(totals), ReduceOp.SUM);
    shards.reduce(sums, gradient);

    double share = 1 / rows.moments().weight();
    double squares = 0;
    for (int c = 0; c < sets; c++) {
      for (int j = 0, i = c; j < scales.length; j++, i += sets) {
        double pull = penalty.l2(scales[j]) * point[i];
        gradient[i] = (gradient[i] - means[j] * totals[c]) * scales[j] * share + pull;
        squares += pull * point[i];
      }
      if (ownsIntercepts) {
        gradient[scales.length * sets + c] = intercept == Intercept.FITTED ? totals[c] * share : 0;
      }
    }
    return totals[sets] * share + shards.sum(squares) / 2;
  }

  /**
   * Turns margins into weighted derivatives. The totals are those of each set, and last the loss.
   */
  private void judge(
      Block block, int first, int count, double[] margins, double[] offsets, double[] totals) {
    double total = 0;
    for (int row = 0, at = 0; row < count; row++, at += sets) {
      double weight = block.weights()[first + row];
      for (int c = 0; c < sets; c++) {
        margins[at + c] += offsets[c];
      }
      total += weight * loss.apply(margins, at, block.labels()[first + row]);
      for (int c = 0; c < sets; c++) {
        margins[at + c] *= weight;
        totals[c] += margins[at + c];
      }
    }
    totals[sets] += total;
  }
}
