package io.sparkcollectives.ml.internal.linear;

import io.sparkcollectives.ml.internal.math.VectorMath;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;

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

  /** A collective call. Joins all ranks' shards of a vector, in an array that is reused. */
  default double[] join(double[] shard) {
    return shard;
  }

  /** This rank's shard of a whole vector. */
  default double[] shardOf(double[] whole) {
    return whole;
  }

  /** The length of a whole vector, whose shard here has the given one. */
  default int wholeLength(int shardLength) {
    return shardLength;
  }

  /** A collective call. Writes a whole vector, which neither end of the stream then holds on to. */
  default void writeVector(double[] shard, ObjectOutputStream out) throws IOException {
    out.writeObject(join(shard));
    out.reset();
  }

  default double[] readVector(ObjectInputStream in) throws IOException, ClassNotFoundException {
    return shardOf((double[]) in.readObject());
  }

  default double dot(double[] a, double[] b) {
    return sumOverShards(VectorMath.dot(a, b));
  }
}
