package io.sparkcollectives.ml.internal.trees;

/** The losses of MLlib's boosted trees. */
enum BoostingLoss {
  SQUARED,
  ABSOLUTE,
  LOGISTIC;

  /** What the first tree fits. The two classes become -1 and 1. */
  double target(double label) {
    return this == LOGISTIC ? 2 * label - 1 : label;
  }

  /** What a later tree fits: the negative gradient. */
  double target(double label, double prediction) {
    double y = target(label);
    return switch (this) {
      case SQUARED -> 2 * (y - prediction);
      case ABSOLUTE -> y < prediction ? -1 : 1;
      case LOGISTIC -> 4 * y / (1 + Math.exp(2 * y * prediction));
    };
  }

  double of(double label, double prediction) {
    double y = target(label);
    return switch (this) {
      case SQUARED -> (y - prediction) * (y - prediction);
      case ABSOLUTE -> Math.abs(y - prediction);
      case LOGISTIC -> {
        double margin = 2 * y * prediction;
        yield 2 * (Math.max(0, -margin) + Math.log1p(Math.exp(-Math.abs(margin))));
      }
    };
  }
}
