package io.sparkcollectives.benchmarks;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.LongAccumulator;
import org.apache.spark.scheduler.AccumulableInfo;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.TaskInfo;
import org.apache.spark.sql.SparkSession;

/** Measures what the busiest rank of groupedMatMul sends, as the same job gets more ranks. */
final class TrafficBenchmark extends SparkListener {
  private static final int ROWS = 32_768;
  private final LongAccumulator mostSent = new LongAccumulator(Math::max, 0);

  private TrafficBenchmark() {}

  static void run(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(2, 8, 2048)) {
      TrafficBenchmark listener = new TrafficBenchmark();
      spark.sparkContext().addSparkListener(listener);
      RandomTables tables = new RandomTables(spark, ElementType.FLOAT32, 64, 128);
      for (Layout layout : List.of(Layout.BY_GROUP, Layout.SPLIT)) {
        List<String> cells = new ArrayList<>(List.of(layout.name()));
        for (int ranks : new int[] {4, 8, 16}) {
          Mc2.OnRows<?> operator = Mc2.groupedMatMul(tables.weights(2)).layout(layout).ranks(ranks);
          double sum = tables.expectedSum(ROWS);
          RandomTables.checkedQuery(sum, () -> operator.transform(tables.rows(ROWS, 48))).run();
          spark.sparkContext().listenerBus().waitUntilEmpty();
          cells.add(Report.size(listener.mostSent.getThenReset()));
        }
        report.row("most sent by a rank, for 16 MiB of x | 4 ranks | 8 | 16", cells.toArray());
      }
    }
  }

  @Override
  public void onTaskEnd(SparkListenerTaskEnd end) {
    try {
      // By reflection, because the return type differs between Scala versions.
      Object all = TaskInfo.class.getMethod("accumulables").invoke(end.taskInfo());
      for (var each = ((scala.collection.Iterable<?>) all).iterator(); each.hasNext(); ) {
        AccumulableInfo metric = (AccumulableInfo) each.next();
        if (metric.name().contains("data sent to peers")) {
          mostSent.accumulate((Long) metric.update().get());
        }
      }
    } catch (ReflectiveOperationException e) {
      throw new LinkageError("TaskInfo has no accumulables.", e);
    }
  }
}
