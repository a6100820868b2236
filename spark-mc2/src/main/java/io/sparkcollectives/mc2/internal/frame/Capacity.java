package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import java.util.OptionalLong;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.sql.SparkSession;

/**
 * What the cluster's memory allows, as its configuration tells.
 *
 * @param budget for all weights outside an executor's heap
 * @param tasks that an executor runs at once
 * @param driver the most that should pass through the driver
 */
public record Capacity(ExecutorWeights.Budget budget, long heap, int tasks, long driver)
    implements Serializable {
  private static final long MIB = 1 << 20;

  /** Of a container's overhead: the JVM itself, the native libraries and the tiles. */
  private static final long NOT_FOR_WEIGHTS = 448 * MIB;

  /** The collector's tables take about this part of the heap's size. */
  private static final int COLLECTOR = 25;

  private static final long LEAST_BUDGET = 32 * MIB;

  /** A task holds two batches of x and one of y, and needs heap for other things. */
  private static final int BATCHES_PER_HEAP = 12;

  public static Capacity of(SparkSession session, Settings settings) {
    SparkContext context = session.sparkContext();
    SparkConf conf = context.getConf();
    long own = Runtime.getRuntime().maxMemory();
    long heap = context.isLocal() ? own : conf.getSizeAsMb("spark.executor.memory", "1g") * MIB;
    long usual =
        Math.max(
            (long) (heap * conf.getDouble("spark.executor.memoryOverheadFactor", 0.1)) / MIB,
            conf.getSizeAsMb("spark.executor.minMemoryOverhead", "384m"));
    long spare =
        conf.getSizeAsMb("spark.executor.memoryOverhead", usual + "m") * MIB
            - NOT_FOR_WEIGHTS
            - heap / COLLECTOR;
    boolean contained = context.master().startsWith("yarn") || context.master().startsWith("k8s");
    OptionalLong given = settings.get(Mc2Settings.WEIGHT_MEMORY);
    long budget = given.orElse(Math.max(spare, contained ? LEAST_BUDGET : heap / 4));
    int executors = Math.max(1, context.statusTracker().getExecutorInfos().length - 1);
    int cores =
        context.isLocal()
            ? context.defaultParallelism()
            : conf.getInt(
                "spark.executor.cores", contained ? 1 : context.defaultParallelism() / executors);
    long results = conf.getSizeAsBytes("spark.driver.maxResultSize", "1g");
    return new Capacity(
        new ExecutorWeights.Budget(budget, contained || given.isPresent()),
        heap,
        Math.max(1, (int) (cores / conf.getDouble("spark.task.cpus", 1))),
        Math.min(own / 4, results == 0 ? Long.MAX_VALUE : results / 10 * 9));
  }

  /**
   * What a matrix takes once it is prepared: 16-bit values may be widened, and columns are padded.
   */
  static long preparedBytes(long rows, long columns, ElementType type) {
    long unit = type == ElementType.FLOAT64 ? 1 : columns <= 64 ? 16 : 64;
    return rows * ((columns + unit - 1) / unit * unit) * Device.accumulatorOf(type).bytes();
  }

  /** A rank loads its share through the heap. */
  long perRank(int ranks) {
    return Math.max(1, Math.min(budget.bytes(), heap / 2) / Math.min(ranks, tasks));
  }

  /** As many as the weights need, if executors run all the ranks that they can. */
  int ranksFor(long bytes) {
    return (int) Math.min(Rank.MAX_RANKS, (bytes + perRank(tasks) - 1) / perRank(tasks));
  }

  public int batchElements(Settings settings, ElementType type) {
    return (int)
        Math.min(
            settings.get(Mc2Settings.BATCH_ELEMENTS),
            heap / tasks / BATCHES_PER_HEAP / Device.accumulatorOf(type).bytes());
  }
}
