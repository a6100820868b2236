package io.sparkcollectives.examples.input;

import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/**
 * One row of a job's input.
 *
 * @param key the text of the column that a job asked for by name, else empty
 * @param indices where the values stand, ascending; null if they are dense
 */
public record Sample(double label, String key, int @Nullable [] indices, double[] values)
    implements Serializable {
  public static Sample dense(double label, double[] values) {
    return new Sample(label, "", null, values);
  }

  public int index(int entry) {
    return indices == null ? entry : indices[entry];
  }

  /** The fewest features that hold this row. */
  public int width() {
    return values.length == 0 ? 0 : index(values.length - 1) + 1;
  }

  public double[] toDense(int width) {
    double[] all = new double[width];
    for (int i = 0; i < values.length; i++) {
      all[index(i)] = values[i];
    }
    return all;
  }
}
