package io.sparkcollectives.ml.internal.solve;

import io.sparkcollectives.ml.internal.rows.Rows;
import java.io.Serializable;

/** One estimator's params, and its training. */
public interface Solver extends Serializable {
  /** A collective call. Only rank 0's result is used. */
  Serializable solve(Rows rows);
}
