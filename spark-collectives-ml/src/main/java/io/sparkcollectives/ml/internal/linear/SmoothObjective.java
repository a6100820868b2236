package io.sparkcollectives.ml.internal.linear;

import io.sparkcollectives.ml.internal.math.VectorMath;

/** The differentiable part of what {@link QuasiNewtonTrainer} minimises, on shards of vectors. */
interface SmoothObjective {
  /** Fills this rank's shard of the gradient, and returns the whole value. */
  double evaluate(double[] point, double[] gradient);

  /** Turns a shard of zeros into the starting point. */
  default void initialise(double[] point) {}

  /** Sums a value of each shard. By default every rank has the whole vectors. */
  default double sumOverShards(double own) {
    return own;
  }

  default double dot(double[] a, double[] b) {
    return sumOverShards(VectorMath.dot(a, b));
  }
}
