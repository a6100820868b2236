package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Metric;
import io.sparkcollectives.mc2.internal.nearest.NearestCall;
import io.sparkcollectives.mc2.internal.nearest.SearchOptions;
import io.sparkcollectives.mc2.internal.nearest.SearchSpec;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * Joins each query with its k nearest items. The result has the columns of both tables, and the
 * score. The queries keep their order, and each query's items come best first. The result equals
 * that of a float64 search over all pairs, and ties go to the earlier item.
 *
 * <p>Each action reads the items anew. Every executor fetches them all if they fit there. Otherwise
 * each rank of a gang holds a shard, in memory or on disk, and the result passes one shuffle.
 */
public final class Nearest implements Serializable {
  private static final long serialVersionUID = 1;

  private final Dataset<Row> items;
  private final NearestCall call;

  Nearest(Dataset<Row> items, NearestCall call) {
    this.items = items;
    this.call = call;
  }

  /** Sets the most items for each query, from 1 to 100,000; 10 by default. */
  public Nearest k(int k) {
    return new Nearest(items, call.withK(NearestCall.checkK(k)));
  }

  /** Lifts the limit k, so that a query gets all items within the {@link #threshold}. */
  public Nearest withoutK() {
    return new Nearest(items, call.withK(SearchSpec.UNLIMITED));
  }

  /**
   * Keeps only items that are at least so near: at most that distance, or at least that similarity.
   */
  public Nearest threshold(double score) {
    return with(call.options().withThreshold(score));
  }

  /**
   * Matches a query only with items that are equal to it in these columns, which both tables have.
   * A null matches nothing. The result has the columns once.
   */
  public Nearest on(String... columns) {
    return with(call.options().withKey(columns));
  }

  /** Names the queries' column that holds an id, or an array of ids, of items to leave out. */
  public Nearest excludeCol(String name) {
    return new Nearest(
        items, call.withExclusions(call.idCol(), Checks.present(name, "excludeCol")));
  }

  /** Names the items' column that {@link #excludeCol} refers to; "id" by default. */
  public Nearest idCol(String name) {
    return new Nearest(items, call.withExclusions(name, call.excludeCol()));
  }

  /** Appends these to the names of the columns that both tables have. One of them may be empty. */
  public Nearest suffixes(String forQueries, String forItems) {
    return new Nearest(
        items,
        call.withSuffixes(
            List.of(
                Checks.present(forQueries, "forQueries"), Checks.present(forItems, "forItems"))));
  }

  /** Sets how a pair is scored; L2 by default. */
  public Nearest metric(Metric metric) {
    return with(call.options().withMetric(metric));
  }

  /** Names the queries' column, of numeric arrays or MLlib vectors; "q" by default. */
  public Nearest queryCol(String name) {
    return new Nearest(items, call.withVectors(name, call.itemCol()));
  }

  /** Names the items' column, of numeric arrays or MLlib vectors; "v" by default. */
  public Nearest itemCol(String name) {
    return new Nearest(items, call.withVectors(call.queryCol(), name));
  }

  /** Names the new column of doubles; "score" by default. */
  public Nearest scoreCol(String name) {
    return with(call.options().withScoreCol(name));
  }

  /** Shards the items over a gang of that size, even if they fit on one executor. */
  public Nearest ranks(int ranks) {
    return with(call.options().withRequest(request -> request.withRanks(ranks)));
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public Nearest option(String name, String value) {
    return with(call.options().withRequest(request -> request.withOption(name, value)));
  }

  private Nearest with(SearchOptions options) {
    return new Nearest(items, call.withOptions(options));
  }

  /** Returns the queries joined with their nearest items, as a lazy DataFrame. */
  public Dataset<Row> transform(Dataset<Row> queries) {
    return call.transform(Checks.present(queries, "queries"), items);
  }
}
