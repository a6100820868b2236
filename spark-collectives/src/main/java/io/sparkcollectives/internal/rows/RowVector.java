package io.sparkcollectives.internal.rows;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import org.jspecify.annotations.Nullable;

/**
 * A dense or sparse vector, as read from one row.
 *
 * @param indices the positions of the values; null if the vector is dense
 */
public record RowVector(int length, int @Nullable [] indices, Span values) {
  /** Fills the target, converting to its type. */
  public void copyTo(Span target) {
    dense().copyTo(target);
  }

  public Span dense() {
    if (indices == null) {
      return values;
    }
    double[] given = (double[]) values.array();
    double[] all = new double[length];
    for (int i = 0; i < indices.length; i++) {
      all[indices[i]] = given[i];
    }
    return Span.of(Tensor.of(all));
  }
}
