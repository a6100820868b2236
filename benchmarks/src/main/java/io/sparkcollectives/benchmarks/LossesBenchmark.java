package io.sparkcollectives.benchmarks;

import io.sparkcollectives.ml.KMeans;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** A long fit on three executors: undisturbed, and while one is killed every 30 seconds. */
final class LossesBenchmark {
  private static final int CALM_SECONDS = 180;
  private static final int KILL_SECONDS = 30;

  private LossesBenchmark() {}

  static void run(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(3, 2048)) {
      Timing.check(
          spark.sparkContext().master().startsWith("local-cluster"), "A cluster on this machine");
      Dataset<Row> rows = new TrainingRows(spark).linear(200_000, 256, 0);
      KMeans kMeans = new KMeans().setK(1024).setInitMode("random").setTol(0);
      var unused = kMeans.setMaxIter(2).fit(rows);
      double few = Timing.seconds(() -> kMeans.setMaxIter(2).fit(rows));
      double pace = (Timing.seconds(() -> kMeans.setMaxIter(8).fit(rows)) - few) / 6;
      kMeans.setMaxIter((int) (CALM_SECONDS / pace));

      List<KMeansModel> models = new ArrayList<>();
      double calm = Timing.seconds(() -> models.add(kMeans.fit(rows)));
      AtomicInteger kills = new AtomicInteger();
      ScheduledExecutorService killer = Executors.newSingleThreadScheduledExecutor();
      double disturbed;
      try {
        var killing =
            killer.scheduleAtFixedRate(
                () -> killOldest(kills), KILL_SECONDS, KILL_SECONDS, TimeUnit.SECONDS);
        disturbed = Timing.seconds(() -> models.add(kMeans.fit(rows)));
        Timing.check(!killing.isDone(), "The killing of executors");
      } finally {
        killer.shutdownNow();
      }
      Timing.check(
          Arrays.equals(models.get(0).clusterCenters(), models.get(1).clusterCenters()),
          "The resumed model");
      report.row(
          "whole fit, one run | calm | with losses | executors killed | ratio",
          "k-means, k = 1,024, 200,000 x 256, " + models.get(0).summary().numIter() + " iterations",
          Report.time(calm),
          Report.time(disturbed),
          kills,
          String.format(Locale.ROOT, "%.2f", disturbed / calm));
    }
  }

  /**
   * The executors of a local cluster are this process's children, and their workers replace them.
   */
  private static void killOldest(AtomicInteger kills) {
    ProcessHandle.current()
        .children()
        .min(Comparator.comparing(each -> each.info().startInstant().orElseThrow()))
        .orElseThrow()
        .destroyForcibly();
    kills.incrementAndGet();
  }
}
