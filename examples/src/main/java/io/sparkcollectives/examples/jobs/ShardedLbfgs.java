package io.sparkcollectives.examples.jobs;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * L-BFGS (Nocedal, 1980) for a convex function. Each rank has one slice of every vector, so the
 * history costs it 1 / ranks of the usual memory and time, and only dot products are exchanged.
 */
final class ShardedLbfgs {
  private static final int HISTORY = 10;
  private static final int MAX_BACKTRACKS = 40;

  /** A collective call: fills this rank's slice of the gradient, and gives the whole value. */
  interface Objective {
    double evaluate(double[] point, double[] gradient);
  }

  /** Floats, because the history only steers, and reading it is most of a step's time. */
  private record Correction(float[] step, float[] change, double curvature, double scale) {}

  private final Communicator comm;
  private final Objective objective;
  private final Deque<Correction> history = new ArrayDeque<>();
  private final double[] direction;
  private double[] point;
  private double[] gradient;
  private double[] trial;
  private double[] trialGradient;
  private double value;

  ShardedLbfgs(Communicator comm, Objective objective, double[] start) {
    this.comm = comm;
    this.objective = objective;
    this.point = start;
    this.direction = new double[start.length];
    this.gradient = new double[start.length];
    this.trial = new double[start.length];
    this.trialGradient = new double[start.length];
    this.value = objective.evaluate(point, gradient);
  }

  double[] point() {
    return point;
  }

  double value() {
    return value;
  }

  /** False if no step lowers the value any more. */
  boolean step() {
    chooseDirection();
    double slope = comm.sum(Vectors.dot(direction, gradient));
    double length = history.isEmpty() ? 1 / Math.sqrt(slope) : 1;
    for (int tries = 0; tries < MAX_BACKTRACKS && slope > 0; tries++) {
      for (int i = 0; i < point.length; i++) {
        trial[i] = point[i] - length * direction[i];
      }
      double found = objective.evaluate(trial, trialGradient);
      if (found < value - 1e-4 * length * slope) {
        accept(found);
        return true;
      }
      length /= 2;
    }
    return false;
  }

  /** The two-loop recursion. The result points uphill. */
  private void chooseDirection() {
    System.arraycopy(gradient, 0, direction, 0, gradient.length);
    Deque<Double> alphas = new ArrayDeque<>();
    history
        .descendingIterator()
        .forEachRemaining(
            each -> {
              double alpha = comm.sum(dot(each.step(), direction)) / each.curvature();
              addScaled(-alpha, each.change(), direction);
              alphas.push(alpha);
            });
    double scale = history.isEmpty() ? 1 : history.getLast().scale();
    for (int i = 0; i < direction.length; i++) {
      direction[i] *= scale;
    }
    for (Correction each : history) {
      addScaled(
          alphas.pop() - comm.sum(dot(each.change(), direction)) / each.curvature(),
          each.step(),
          direction);
    }
  }

  private void accept(double found) {
    Correction oldest = history.size() == HISTORY ? history.removeFirst() : null;
    float[] step = oldest == null ? new float[point.length] : oldest.step();
    float[] change = oldest == null ? new float[point.length] : oldest.change();
    double[] products = new double[2];
    for (int i = 0; i < point.length; i++) {
      step[i] = (float) (trial[i] - point[i]);
      change[i] = (float) (trialGradient[i] - gradient[i]);
      products[0] += (double) step[i] * change[i];
      products[1] += (double) change[i] * change[i];
    }
    comm.allReduce(Tensor.of(products), ReduceOp.SUM);
    if (products[0] > 0) {
      history.addLast(new Correction(step, change, products[0], products[0] / products[1]));
    }
    double[] left = point;
    double[] leftGradient = gradient;
    point = trial;
    gradient = trialGradient;
    trial = left;
    trialGradient = leftGradient;
    value = found;
  }

  /** Four sums at once, because each addition would otherwise wait for the one before. */
  private static double dot(float[] a, double[] b) {
    double s0 = 0;
    double s1 = 0;
    double s2 = 0;
    double s3 = 0;
    int i = 0;
    for (; i + 3 < a.length; i += 4) {
      s0 += a[i] * b[i];
      s1 += a[i + 1] * b[i + 1];
      s2 += a[i + 2] * b[i + 2];
      s3 += a[i + 3] * b[i + 3];
    }
    for (; i < a.length; i++) {
      s0 += a[i] * b[i];
    }
    return s0 + s1 + s2 + s3;
  }

  private static void addScaled(double factor, float[] values, double[] sums) {
    for (int i = 0; i < sums.length; i++) {
      sums[i] += factor * values[i];
    }
  }
}
