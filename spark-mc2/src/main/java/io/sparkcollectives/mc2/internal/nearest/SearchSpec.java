package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Metric;
import java.io.Serializable;

/** What a search looks for. The column names are for error messages. */
public record SearchSpec(Metric metric, int k, String queryColumn, String itemColumn)
    implements Serializable {
  void checkWidths(int query, int item) {
    if (query != item) {
      throw Checks.badArgument(
          "Column '%s' holds a vector of length %d, and column '%s' one of length %d; expected all to have one length.",
          queryColumn, query, itemColumn, item);
    }
  }

  /** A zero vector has no cosine. */
  boolean hasScore(PageVector query, PageVector item) {
    return metric != Metric.COSINE || query.norm * item.norm != 0;
  }

  double score(PageVector query, PageVector item) {
    return switch (metric) {
      case L2 -> query.distance(item);
      case COSINE -> query.dot(item) / (query.norm * item.norm);
      case DOT -> query.dot(item);
    };
  }
}
