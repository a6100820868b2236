package io.sparkcollectives.benchmarks;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.distributed.Collectives;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;

/** Times a sum of 16 MiB over many partitions, from the call to the array on the driver. */
final class AggregateBenchmark {
  private static final int LENGTH = 2 << 20;
  private static final int PARTITIONS = 200;
  private static final int ITEMS = 200_000;
  private static final int ENTRIES = 40;

  private AggregateBenchmark() {}

  static void run(Report report) throws Exception {
    double[] expected = new double[LENGTH];
    IntStream.range(0, ITEMS).forEach(item -> add(expected, item));
    try (SparkSession spark = Clusters.start(2, 4096)) {
      JavaRDD<Long> items = spark.range(0, ITEMS, 1, PARTITIONS).toJavaRDD().cache();
      Callable<double[]> ours =
          () -> Collectives.on(items).aggregate(LENGTH, AggregateBenchmark::add, ReduceOp.SUM);
      Timing.Contender theirs = checked(expected, () -> treeAggregate(items));
      Samples[] times = Timing.alternate(6, 5, checked(expected, ours), theirs);
      report.add("aggregate of 16 MiB from 200 partitions", times[0], "treeAggregate", times[1]);
    }
  }

  private static Timing.Contender checked(double[] expected, Callable<double[]> job) {
    return () -> Timing.seconds(() -> Timing.check(Arrays.equals(job.call(), expected), "A sum"));
  }

  /** Adds a sparse row's gradient. Its values are integers, so every order gives the same sum. */
  private static void add(double[] sums, long item) {
    SplittableRandom random = new SplittableRandom(item);
    for (int i = 0; i < ENTRIES; i++) {
      sums[random.nextInt(LENGTH)] += random.nextInt(1000);
    }
  }

  /** The zero value is an empty array, so that no task is sent 16 MiB of zeros. */
  private static double[] treeAggregate(JavaRDD<Long> items) {
    return items.treeAggregate(
        new double[0],
        (given, item) -> {
          double[] sums = given.length == 0 ? new double[LENGTH] : given;
          add(sums, item);
          return sums;
        },
        (sums, more) -> {
          if (sums.length == 0) {
            return more;
          }
          for (int i = 0; i < more.length; i++) {
            sums[i] += more[i];
          }
          return sums;
        });
  }
}
