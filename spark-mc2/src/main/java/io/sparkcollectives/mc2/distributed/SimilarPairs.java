package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.mc2.Metric;
import io.sparkcollectives.mc2.internal.nearest.SearchOptions;
import io.sparkcollectives.mc2.internal.nearest.SimilarPairsCall;
import java.io.Serializable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * Finds all pairs of rows of one table whose vectors are within a threshold. The result has each
 * pair once, as {@code id_a}, {@code id_b} and the score, with the lower id first. It equals that
 * of a float64 search over all pairs.
 */
public final class SimilarPairs implements Serializable {
  private static final long serialVersionUID = 1;

  private final SimilarPairsCall call;

  SimilarPairs(SimilarPairsCall call) {
    this.call = call;
  }

  /** Sets the greatest distance, or the least similarity, of a pair. It is required. */
  public SimilarPairs threshold(double score) {
    return with(call.options().withThreshold(score));
  }

  /** Sets how a pair is scored; L2 by default. */
  public SimilarPairs metric(Metric metric) {
    return with(call.options().withMetric(metric));
  }

  /** Names the column of ids; "id" by default. */
  public SimilarPairs idCol(String name) {
    return new SimilarPairs(new SimilarPairsCall(call.column(), name, call.options()));
  }

  /** Pairs only rows that are equal in these columns. A null matches nothing. */
  public SimilarPairs on(String... columns) {
    return with(call.options().withKey(columns));
  }

  /** Names the new column of doubles; "score" by default. */
  public SimilarPairs scoreCol(String name) {
    return with(call.options().withScoreCol(name));
  }

  /** Shards the rows over a gang of that size, even if they fit on one executor. */
  public SimilarPairs ranks(int ranks) {
    return with(call.options().withRequest(request -> request.withRanks(ranks)));
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public SimilarPairs option(String name, String value) {
    return with(call.options().withRequest(request -> request.withOption(name, value)));
  }

  private SimilarPairs with(SearchOptions options) {
    return new SimilarPairs(new SimilarPairsCall(call.column(), call.idCol(), options));
  }

  /** Returns the pairs, as a lazy DataFrame. */
  public Dataset<Row> transform(Dataset<Row> rows) {
    return call.transform(rows);
  }
}
