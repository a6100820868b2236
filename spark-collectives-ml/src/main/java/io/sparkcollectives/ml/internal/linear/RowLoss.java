package io.sparkcollectives.ml.internal.linear;

/** One row's loss as a function of its margins: its products with each set of coefficients. */
interface RowLoss {
  RowLoss LOGISTIC =
      (margins, at, label) -> {
        double margin = margins[at];
        double small = Math.exp(-Math.abs(margin));
        margins[at] = (margin >= 0 ? 1 : small) / (1 + small) - label;
        return Math.max(margin, 0) - label * margin + Math.log1p(small);
      };

  RowLoss HINGE =
      (margins, at, label) -> {
        double sign = 2 * label - 1;
        double shortfall = 1 - sign * margins[at];
        margins[at] = shortfall > 0 ? -sign : 0;
        return Math.max(shortfall, 0);
      };

  /** Returns the loss, and replaces the row's margins, from {@code at} on, by its derivatives. */
  double apply(double[] margins, int at, double label);

  static RowLoss softmax(int classes) {
    return (margins, at, label) -> {
      double largest = margins[at];
      for (int c = at + 1; c < at + classes; c++) {
        largest = Math.max(largest, margins[c]);
      }
      double own = margins[at + (int) label] - largest;
      double total = 0;
      for (int c = at; c < at + classes; c++) {
        margins[c] = Math.exp(margins[c] - largest);
        total += margins[c];
      }
      for (int c = at; c < at + classes; c++) {
        margins[c] /= total;
      }
      margins[at + (int) label] -= 1;
      return Math.log(total) - own;
    };
  }

  /** Half the squared error against the standardized label, (label - centre) / scale. */
  static RowLoss squared(double centre, double scale) {
    return (margins, at, label) -> {
      margins[at] -= (label - centre) / scale;
      return margins[at] * margins[at] / 2;
    };
  }
}
