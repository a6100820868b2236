package io.sparkcollectives.examples.input;

import java.io.Serializable;
import java.util.stream.IntStream;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.jspecify.annotations.Nullable;

/**
 * One row of a job's input.
 *
 * @param key the text of the key column; empty for a job that reads no keys
 * @param indices the feature of each value, ascending from 0; null in a dense row
 */
public record Sample(double label, String key, int @Nullable [] indices, double[] values)
    implements Serializable {
  /** Returns the feature that {@code values[entry]} belongs to. */
  public int index(int entry) {
    return indices == null ? entry : indices[entry];
  }

  /** Returns the last feature's index plus 1. */
  int width() {
    return values.length == 0 ? 0 : index(values.length - 1) + 1;
  }

  public Vector toVector(int size) {
    return indices == null ? Vectors.dense(values) : Vectors.sparse(size, indices, values);
  }

  Sample withLabel(double newLabel) {
    return new Sample(newLabel, "", indices, values);
  }

  Sample withIndicesLoweredByOne() {
    int[] lowered = IntStream.range(0, values.length).map(i -> index(i) - 1).toArray();
    return new Sample(label, key, lowered, values);
  }
}
