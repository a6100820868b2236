package io.sparkcollectives.mc2.distributed;

import io.sparkcollectives.mc2.internal.components.ComponentsCall;
import java.io.Serializable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/**
 * Turns pairs of ids into clusters: two ids are in one cluster if a chain of pairs links them. The
 * result has a row for each id, with {@code id} and {@code component}, the lowest id of its
 * cluster.
 */
public final class ConnectedComponents implements Serializable {
  private static final long serialVersionUID = 1;

  private final ComponentsCall call;

  ConnectedComponents(ComponentsCall call) {
    this.call = call;
  }

  /** Names the two columns of ids; "id_a" and "id_b" by default. */
  public ConnectedComponents columns(String a, String b) {
    return new ConnectedComponents(new ComponentsCall(a, b, call.request()));
  }

  /** Sets the size of the gang; by default one rank for each slot. */
  public ConnectedComponents ranks(int ranks) {
    return new ConnectedComponents(call.with(call.request().withRanks(ranks)));
  }

  /** Overrides the setting {@code spark.collectives.<name>}. */
  public ConnectedComponents option(String name, String value) {
    return new ConnectedComponents(call.with(call.request().withOption(name, value)));
  }

  /** Returns each id with its cluster, as a lazy DataFrame. */
  public Dataset<Row> transform(Dataset<Row> pairs) {
    return call.transform(pairs);
  }
}
