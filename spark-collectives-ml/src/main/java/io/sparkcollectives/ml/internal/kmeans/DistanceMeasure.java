package io.sparkcollectives.ml.internal.kmeans;

import io.sparkcollectives.Span;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.ml.internal.rows.RowRules;

/** MLlib's distances. For the cosine distance, rows and centres are scaled to length 1. */
enum DistanceMeasure implements RowRules {
  EUCLIDEAN,
  COSINE;

  @Override
  public void prepare(String column, Span vector) {
    if (this == EUCLIDEAN) {
      return;
    }
    double[] values = (double[]) vector.array();
    int end = vector.offset() + vector.count();
    double squares = 0;
    for (int i = vector.offset(); i < end; i++) {
      squares += values[i] * values[i];
    }
    if (squares == 0) {
      throw Checks.badArgument(
          "Column '%s' holds a vector of zeros, which has no cosine distance.", column);
    }
    double factor = 1 / Math.sqrt(squares);
    for (int i = vector.offset(); i < end; i++) {
      values[i] *= factor;
    }
  }
}
