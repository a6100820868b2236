package io.sparkcollectives.ml.internal.linear;

import io.sparkcollectives.ml.internal.math.VectorMath;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** L-BFGS's estimate of the inverse Hessian, from the last steps and their changes of gradient. */
final class InverseHessian {
  static final int MAX_PAIRS = 10;

  private record Pair(double[] step, double[] change, double curvature) {}

  /** The correction pairs, newest first. */
  private final List<Pair> pairs = new ArrayList<>();

  private double scale = 1;

  void clear() {
    pairs.clear();
    scale = 1;
  }

  int vectors() {
    return 2 * pairs.size();
  }

  /** A collective call. Writes the estimate with whole vectors. */
  void write(ObjectOutputStream out, SmoothObjective objective) throws IOException {
    out.writeDouble(scale);
    out.writeInt(pairs.size());
    for (Pair pair : pairs) {
      objective.writeVector(pair.step, out);
      objective.writeVector(pair.change, out);
      out.writeDouble(pair.curvature);
    }
  }

  /** Fills an empty estimate with this rank's shards of what {@link #write} wrote. */
  void read(ObjectInputStream in, SmoothObjective objective)
      throws IOException, ClassNotFoundException {
    scale = in.readDouble();
    for (int left = in.readInt(); left > 0; left--) {
      pairs.add(new Pair(objective.readVector(in), objective.readVector(in), in.readDouble()));
    }
  }

  /** Adds a step. Once there are enough pairs, it reuses the arrays of the oldest. */
  void update(
      double[] from,
      double[] to,
      double[] fromGradient,
      double[] toGradient,
      SmoothObjective objective) {
    Pair oldest = pairs.size() == MAX_PAIRS ? pairs.remove(MAX_PAIRS - 1) : null;
    double[] step = oldest == null ? new double[from.length] : oldest.step;
    double[] change = oldest == null ? new double[from.length] : oldest.change;
    for (int i = 0; i < step.length; i++) {
      step[i] = to[i] - from[i];
      change[i] = toGradient[i] - fromGradient[i];
    }
    pairs.add(0, new Pair(step, change, objective.dot(step, change)));
    scale = pairs.get(0).curvature / objective.dot(change, change);
  }

  /** Computes the direction by the two-loop recursion. False if the estimate is not convex. */
  boolean descend(double[] gradient, double[] direction, SmoothObjective objective) {
    if (!(scale > 0)) {
      return false;
    }
    for (int i = 0; i < direction.length; i++) {
      direction[i] = -gradient[i];
    }
    double[] alphas = new double[pairs.size()];
    for (int p = 0; p < alphas.length; p++) {
      alphas[p] = objective.dot(pairs.get(p).step, direction) / pairs.get(p).curvature;
      VectorMath.addScaled(-alphas[p], pairs.get(p).change, direction);
    }
    VectorMath.scale(scale, direction);
    for (int p = alphas.length - 1; p >= 0; p--) {
      Pair pair = pairs.get(p);
      VectorMath.addScaled(
          alphas[p] - objective.dot(pair.change, direction) / pair.curvature, pair.step, direction);
    }
    return Arrays.stream(alphas).allMatch(Double::isFinite);
  }
}
