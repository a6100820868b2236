package io.sparkcollectives.ml.internal.linear;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Covariance;
import io.sparkcollectives.ml.internal.fit.Trainer;
import io.sparkcollectives.ml.internal.mllib.LinearModel;
import io.sparkcollectives.ml.internal.rows.RowProducts;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.util.Arrays;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The mean loss plus the L2 penalty of a linear model on standardized features. A point holds each
 * feature's coefficients, one for each set, and then the intercepts. The rows are never changed:
 * scaling and centring are folded into the coefficients.
 */
final class LinearObjective implements SmoothObjective {
  private final Rows rows;
  private final RowLoss loss;
  private final int sets;
  private final LinearParams params;

  /** Null if the intercepts stay 0. */
  private final double @Nullable [] initialIntercepts;

  private final FeatureShards shards;

  /** 1 / deviation for each feature of this shard. A constant has 0, so its coefficient stays 0. */
  private final double[] scales;

  private final double[] means;
  private final boolean ownsIntercepts;

  // Scratch space for the whole model and the whole gradient.
  private final double[] coefficients;
  private final double[] sums;

  /** {@code intercepts} has each set's initial intercept, or is null for one set without any. */
  LinearObjective(Rows rows, RowLoss loss, LinearParams params, double @Nullable [] intercepts) {
    this.rows = rows;
    this.loss = loss;
    this.sets = intercepts == null ? 1 : intercepts.length;
    this.params = params;
    this.initialIntercepts = params.fitIntercept() ? intercepts : null;
    int length = rows.tableLength(sets, "sets of coefficients") + sets;
    Covariance.Moments moments = rows.moments();
    shards = new FeatureShards(rows.comm(), rows.width() + 1, sets);
    double perFeature = 2.0 + (double) QuasiNewtonTrainer.VECTORS * sets;
    String what = "Training " + sets + (sets == 1 ? " set" : " sets") + " of coefficients";
    rows.reserveHeap(
        2.0 * length + 3.0 * rows.width() + perFeature * shards.count(),
        what + " on " + rows.comm().size() + " ranks");
    ownsIntercepts = shards.count() > 0 && shards.first() + shards.count() > rows.width();
    scales = new double[shards.count() - (ownsIntercepts ? 1 : 0)];
    means = new double[scales.length];
    for (int j = 0; j < scales.length; j++) {
      double deviation = moments.deviation(shards.first() + j);
      scales[j] = deviation > 0 ? 1 / deviation : 0;
      means[j] = params.fitIntercept() ? moments.mean(shards.first() + j) : 0;
    }
    coefficients = new double[length];
    sums = new double[length];
  }

  /** A trainer that minimises this objective, by OWL-QN if {@code orthantWise} and else L-BFGS. */
  <M> Trainer<?, M> trainer(boolean orthantWise, Function<LinearModel, M> result) {
    int length = shards.count() * sets;
    double[] l1 = orthantWise ? new double[length] : null;
    for (int j = 0; l1 != null && j < scales.length; j++) {
      Arrays.fill(l1, j * sets, (j + 1) * sets, params.l1(scales[j]));
    }
    return new QuasiNewtonTrainer<>(
        this,
        length,
        l1,
        params,
        (point, history) -> {
          double[] intercepts = gatherModel(point);
          double[] table = Arrays.copyOf(coefficients, rows.width() * sets);
          return result.apply(new LinearModel(rows.usedColumns(), table, intercepts, history));
        });
  }

  @Override
  public void initialise(double[] point) {
    if (ownsIntercepts && initialIntercepts != null) {
      System.arraycopy(initialIntercepts, 0, point, scales.length * sets, sets);
    }
  }

  @Override
  public double sumOverShards(double own) {
    return shards.sum(own);
  }

  @Override
  public double[] join(double[] shard) {
    System.arraycopy(shard, 0, sums, shards.first() * sets, shard.length);
    shards.gather(sums);
    return sums;
  }

  @Override
  public double[] shardOf(double[] whole) {
    return Arrays.copyOfRange(
        whole, shards.first() * sets, (shards.first() + shards.count()) * sets);
  }

  @Override
  public int wholeLength(int shardLength) {
    return sums.length;
  }

  /** Gathers the unscaled features' model into {@link #coefficients}. Returns its intercepts. */
  private double[] gatherModel(double[] point) {
    double[] intercepts = new double[sets];
    int first = shards.first() * sets;
    for (int c = 0; c < sets; c++) {
      double offset = ownsIntercepts ? point[scales.length * sets + c] : 0;
      for (int j = 0, i = c; j < scales.length; j++, i += sets) {
        coefficients[first + i] = point[i] * scales[j];
        offset -= coefficients[first + i] * means[j];
      }
      intercepts[c] = offset;
    }
    shards.gather(coefficients);
    shards.sum(intercepts);
    return intercepts;
  }

  @Override
  public double evaluate(double[] point, double[] gradient) {
    double[] intercepts = gatherModel(point);
    double[] totals = new double[sets + 1]; // Each set's sum of derivatives, then the loss.
    Arrays.fill(sums, 0);
    // Turns the rows' margins into their weighted derivatives.
    RowProducts.SliceVisitor applyLoss =
        (block, first, count, margins) -> {
          double total = 0;
          for (int row = 0, at = 0; row < count; row++, at += sets) {
            double weight = block.weights()[first + row];
            for (int c = 0; c < sets; c++) {
              margins[at + c] += intercepts[c];
            }
            total += weight * loss.apply(margins, at, block.labels()[first + row]);
            for (int c = 0; c < sets; c++) {
              margins[at + c] *= weight;
              totals[c] += margins[at + c];
            }
          }
          totals[sets] += total;
        };
    rows.products().multiplyAndBack(rows, coefficients, sets, applyLoss, sums);
    rows.comm().allReduce(Tensor.of(totals), ReduceOp.SUM);
    shards.reduce(sums, gradient);

    double inverseWeight = 1 / rows.moments().weight();
    double squares = 0;
    for (int c = 0; c < sets; c++) {
      for (int j = 0, i = c; j < scales.length; j++, i += sets) {
        double l2Gradient = params.l2(scales[j]) * point[i];
        gradient[i] = (gradient[i] - means[j] * totals[c]) * scales[j] * inverseWeight + l2Gradient;
        squares += l2Gradient * point[i];
      }
      if (ownsIntercepts) {
        gradient[scales.length * sets + c] =
            initialIntercepts != null ? totals[c] * inverseWeight : 0;
      }
    }
    return totals[sets] * inverseWeight + shards.sum(squares) / 2;
  }
}
