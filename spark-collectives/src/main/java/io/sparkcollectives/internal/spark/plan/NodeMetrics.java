package io.sparkcollectives.internal.spark.plan;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Metrics;
import java.io.Serializable;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;

/** The metrics that the SQL tab shows for an operator in one query. Tasks add to them. */
public final class NodeMetrics implements Consumer<Metrics>, Serializable {
  private static final long serialVersionUID = 1;

  /** A metric, which Spark sums over the tasks. */
  public enum Metric {
    OUTPUT_ROWS("number of output rows", Unit.COUNT),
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

  private final HashMap<String, SQLMetric> byKey = new HashMap<>();

  NodeMetrics(SparkContext context) {
    for (Metric metric : Metric.values()) {
      byKey.put(
          key(metric),
          switch (metric.unit) {
            case COUNT -> SQLMetrics.createMetric(context, metric.label);
            case BYTES -> SQLMetrics.createSizeMetric(context, metric.label, -1);
            case NANOSECONDS -> SQLMetrics.createNanoTimingMetric(context, metric.label, -1);
          });
    }
  }

  /** Spark looks the row count up under a key of its own. */
  private static String key(Metric metric) {
    return metric == Metric.OUTPUT_ROWS ? "numOutputRows" : metric.label;
  }

  Map<String, SQLMetric> byKey() {
    return byKey;
  }

  /** Counts the rows as the operator's output while they are read. */
  RDD<InternalRow> countingOutput(JavaRDD<InternalRow> rows) {
    SQLMetric count = requireNonNull(byKey.get(key(Metric.OUTPUT_ROWS)));
    return rows.map(
            row -> {
              count.add(1L);
              return row;
            })
        .rdd();
  }

  /** Adds to a metric. It is synchronized, because ranks that share a task share this object. */
  public synchronized void add(Metric metric, long amount) {
    requireNonNull(byKey.get(key(metric))).add(amount);
  }

  /** Adds what one rank has sent and waited for. */
  @Override
  public void accept(Metrics rank) {
    add(Metric.RANKS, 1);
    add(Metric.SENT, rank.bytesSent());
    add(Metric.WAITING, rank.waiting().toNanos());
  }
}
