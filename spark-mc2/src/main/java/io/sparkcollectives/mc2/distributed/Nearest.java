package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.Metric;
import io.sparkcollectives.mc2.internal.nearest.NearestCall;
import java.io.Serializable;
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
    return new Nearest(items, call.withK(k));
  }

  /** Sets how a pair is scored; L2 by default. */
  public Nearest metric(Metric metric) {
    return new Nearest(items, call.withMetric(metric));
  }

  /** Names the queries' column, of numeric arrays or MLlib vectors; "q" by default. */
  public Nearest queryCol(String name) {
    return new Nearest(items, call.withColumns(name, call.itemCol(), call.scoreCol()));
  }

  /** Names the items' column, of numeric arrays or MLlib vectors; "v" by default. */
  public Nearest itemCol(String name) {
    return new Nearest(items, call.withColumns(call.queryCol(), name, call.scoreCol()));
  }

  /** Names the new column of doubles; "score" by default. */
  public Nearest scoreCol(String name) {
    return new Nearest(items, call.withColumns(call.queryCol(), call.itemCol(), name));
  }

  /** Shards the items over a gang of that size, even if they fit on one executor. */
  public Nearest ranks(int ranks) {
    return new Nearest(items, call.withRequest(call.request().withRanks(ranks)));
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public Nearest option(String name, String value) {
    return new Nearest(items, call.withRequest(call.request().withOption(name, value)));
  }

  /** Returns the queries joined with their nearest items, as a lazy DataFrame. */
  public Dataset<Row> transform(Dataset<Row> queries) {
    return call.transform(Checks.present(queries, "queries"), items);
  }
}
