package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Metric;
import java.io.Serializable;

/** What a search looks for. The column names are for error messages. */
public record SearchSpec(
    Metric metric, int k, Conditions conditions, String queryColumn, String itemColumn)
    implements Serializable {
  /** The k of a search for all items within the threshold. */
  public static final int UNLIMITED = Integer.MAX_VALUE;

  public SearchSpec(Metric metric, int k, String queryColumn, String itemColumn) {
    this(metric, k, Conditions.NONE, queryColumn, itemColumn);
  }

  SearchSpec with(Conditions others) {
    return new SearchSpec(metric, k, others, queryColumn, itemColumn);
  }

  /**
   * The matches that a batch sets memory aside for. Unlimited ones are bounded as they are found.
   */
  long plannedMatches(long items) {
    return k == UNLIMITED ? 1 : Math.min(k, items);
  }

  void checkWidths(int query, int item) {
    if (query != item) {
      throw Checks.badArgument(
          "Column '%s' holds a vector of length %d, and column '%s' one of length %d; expected all to have one length.",
          queryColumn, query, itemColumn, item);
    }
  }

  /** Scores a pair that the conditions allow, and offers it to the result if the threshold does. */
  void offer(PageVector query, PageVector item, TopKHeaps best, int place) {
    // A zero vector has no cosine.
    if (metric == Metric.COSINE && query.norm * item.norm == 0) {
      return;
    }
    double score = score(query, item);
    Double threshold = conditions.threshold();
    if (threshold == null || (metric == Metric.L2 ? score <= threshold : score >= threshold)) {
      best.offer(place, score, item.id);
    }
  }

  private double score(PageVector query, PageVector item) {
    return switch (metric) {
      case L2 -> query.distance(item);
      case COSINE -> query.dot(item) / (query.norm * item.norm);
      case DOT -> query.dot(item);
    };
  }
}
