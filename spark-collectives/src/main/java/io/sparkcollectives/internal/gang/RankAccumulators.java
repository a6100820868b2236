package io.sparkcollectives.internal.gang;

import io.sparkcollectives.Metrics;
import java.io.Serializable;
import org.apache.spark.SparkContext;
import org.apache.spark.util.LongAccumulator;

/** A rank's totals as named accumulators, which the Spark UI shows for each task. */
record RankAccumulators(
    LongAccumulator calls,
    LongAccumulator sent,
    LongAccumulator received,
    LongAccumulator waiting,
    LongAccumulator computing)
    implements Serializable {

  static RankAccumulators of(SparkContext context) {
    return new RankAccumulators(
        context.longAccumulator("collectives: calls"),
        context.longAccumulator("collectives: bytes sent"),
        context.longAccumulator("collectives: bytes received"),
        context.longAccumulator("collectives: ms waiting"),
        context.longAccumulator("collectives: ms computing"));
  }

  void add(Metrics metrics) {
    calls.add(metrics.calls());
    sent.add(metrics.bytesSent());
    received.add(metrics.bytesReceived());
    waiting.add(metrics.waiting().toMillis());
    computing.add(metrics.computing().toMillis());
  }
}
