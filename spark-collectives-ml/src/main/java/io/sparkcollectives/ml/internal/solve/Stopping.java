package io.sparkcollectives.ml.internal.solve;

import java.io.Serializable;
import java.util.Collections;
import java.util.List;

/** MLlib's params maxIter and tol. */
public record Stopping(int iterations, double tolerance) implements Serializable {
  private static final int WINDOW = 20;

  /** {@code values} has the first value, and that after each step. */
  boolean isMet(List<Double> values, double gradientNorm) {
    int steps = values.size() - 1;
    double value = values.get(steps);
    return steps >= iterations
        || gradientNorm <= Math.max(tolerance * Math.abs(value), 1e-8)
        || (steps >= WINDOW
            && Math.abs(value - Collections.max(values.subList(steps + 1 - WINDOW, steps + 1)))
                <= tolerance * Math.abs(values.get(0)));
  }
}
