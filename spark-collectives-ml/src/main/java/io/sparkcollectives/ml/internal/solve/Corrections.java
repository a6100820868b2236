package io.sparkcollectives.ml.internal.solve;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.DoubleUnaryOperator;

/** L-BFGS's last steps and changes of the gradient, of which a rank has its shard. */
final class Corrections {
  static final int KEPT = 10;

  private record Pair(double[] step, double[] change, double curvature) {}

  private final DoubleUnaryOperator sum;

  /** The newest is first. */
  private final List<Pair> pairs = new ArrayList<>();

  private double scale = 1;

  Corrections(DoubleUnaryOperator sum) {
    this.sum = sum;
  }

  void clear() {
    pairs.clear();
    scale = 1;
  }

  void add(double[] from, double[] to, double[] fromGradient, double[] toGradient) {
    Pair oldest = pairs.size() == KEPT ? pairs.remove(KEPT - 1) : null;
    double[] step = oldest == null ? new double[from.length] : oldest.step;
    double[] change = oldest == null ? new double[from.length] : oldest.change;
    for (int i = 0; i < step.length; i++) {
      step[i] = to[i] - from[i];
      change[i] = toGradient[i] - fromGradient[i];
    }
    pairs.add(0, new Pair(step, change, dot(step, change)));
    scale = pairs.get(0).curvature / dot(change, change);
  }

  /** The two-loop recursion. False if the pairs describe no convex function. */
  boolean descend(double[] gradient, double[] direction) {
    if (!(scale > 0)) {
      return false;
    }
    for (int i = 0; i < direction.length; i++) {
      direction[i] = -gradient[i];
    }
    double[] shares = new double[pairs.size()];
    for (int p = 0; p < shares.length; p++) {
      shares[p] = dot(pairs.get(p).step, direction) / pairs.get(p).curvature;
      Loops.addScaled(-shares[p], pairs.get(p).change, direction);
    }
    Loops.scale(scale, direction);
    for (int p = shares.length - 1; p >= 0; p--) {
      Pair pair = pairs.get(p);
      Loops.addScaled(
          shares[p] - dot(pair.change, direction) / pair.curvature, pair.step, direction);
    }
    return Arrays.stream(shares).allMatch(Double::isFinite);
  }

  private double dot(double[] a, double[] b) {
    return sum.applyAsDouble(Loops.dot(a, b));
  }
}
