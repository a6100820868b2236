package io.sparkcollectives.ml.internal.solve;

import java.io.Serializable;

/**
 * On the coefficients of the features divided by their deviations.
 *
 * @param standardized false if it is meant for the coefficients of the features as they are given
 */
public record Penalty(double l1, double l2, boolean standardized) implements Serializable {
  public static Penalty of(double regParam, double elasticNetParam, boolean standardized) {
    return new Penalty(regParam * elasticNetParam, regParam * (1 - elasticNetParam), standardized);
  }

  Penalty over(double divisor) {
    return new Penalty(l1 / divisor, l2 / divisor, standardized);
  }

  boolean isNone() {
    return l1 == 0 && l2 == 0;
  }

  /** For a feature that is multiplied by that scale. */
  double l1(double scale) {
    return standardized ? l1 : l1 * scale;
  }

  double l2(double scale) {
    return standardized ? l2 : l2 * scale * scale;
  }
}
