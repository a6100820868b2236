package io.sparkcollectives.internal.spark.plan;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Metrics;
import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongConsumer;

/** What the SQL tab shows of an operator in one query. Tasks add to it. */
public final class NodeMetrics implements Consumer<Metrics>, Serializable {
  private static final long serialVersionUID = 1;

  /** Each is summed over the tasks. */
  public enum Metric {
    RANKS("number of ranks", Unit.COUNT),
    SENT("data sent to peers", Unit.BYTES),
    WAITING("time waiting for peers", Unit.NANOSECONDS),
    PREPARED("weights prepared", Unit.BYTES),
    ON_CPU("operator time with oneDNN or OpenBLAS", Unit.NANOSECONDS),
    ON_FALLBACK("operator time with Breeze", Unit.NANOSECONDS),
    ON_DEVICE("operator time on a device", Unit.NANOSECONDS);

    final String label;
    final Unit unit;

    Metric(String label, Unit unit) {
      this.label = label;
      this.unit = unit;
    }
  }

  /** How the SQL tab prints a metric. */
  enum Unit {
    COUNT,
    BYTES,
    NANOSECONDS
  }

  private final HashMap<String, LongConsumer> adders;

  NodeMetrics(Map<String, LongConsumer> adders) {
    this.adders = new HashMap<>(adders);
  }

  /** Ranks that share a task share these too. */
  public synchronized void add(Metric metric, long amount) {
    requireNonNull(adders.get(metric.label)).accept(amount);
  }

  /** Adds what one rank has sent and waited for. */
  @Override
  public void accept(Metrics rank) {
    add(Metric.RANKS, 1);
    add(Metric.SENT, rank.bytesSent());
    add(Metric.WAITING, rank.waiting().toNanos());
  }
}
