package io.sparkcollectives.internal.rows;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import org.jspecify.annotations.Nullable;

/**
 * One row's vector.
 *
 * @param indices where the values stand; null if it is dense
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
