package io.sparkcollectives.benchmarks;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import java.io.Serializable;
import java.util.Arrays;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.SparkSession;

/** Times allReduce and the start of a gang beside what Spark offers, on two executors. */
final class SparkBenchmark {
  private static final int LENGTH = 4 << 20;
  private static final int ROUNDS = 21;

  private final JavaSparkContext context;
  private final JavaRDD<float[]> vectors;
  private final float[] expected = sum();
  private Broadcast<float[]> model;

  private SparkBenchmark(SparkSession spark) {
    context = new JavaSparkContext(spark.sparkContext());
    vectors = Clusters.ranks(spark, 2).map(rank -> ExactInputs.floats(rank, LENGTH)).cache();
    model = context.broadcast(expected);
  }

  static void run(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(2, 2048)) {
      SparkBenchmark self = new SparkBenchmark(spark);
      Samples[] sums =
          Timing.alternate(5, 15, self::roundInAGang, self::wholeJob, self::treeReduceAndBroadcast);
      report.add(
          "a whole job with one 16 MiB allReduce", sums[1], "treeReduce and broadcast", sums[2]);
      String further = Report.time(sums[0].median());
      report.row("work | ours", "each further allReduce in that gang", further);
      JavaRDD<Integer> two = Clusters.ranks(spark, 2);
      Timing.Timed gang = () -> Collectives.on(two).run((comm, unused) -> 0);
      Timing.Timed barrier =
          () ->
              two.rdd()
                  .barrier()
                  .mapPartitions(new Identity(), false, two.classTag())
                  .toJavaRDD()
                  .collect();
      Samples[] empty =
          Timing.alternate(60, 41, () -> Timing.seconds(gang), () -> Timing.seconds(barrier));
      report.add("an empty gang", empty[0], "an empty barrier job", empty[1]);
    }
  }

  private static final class Identity
      extends scala.runtime.AbstractFunction1<
          scala.collection.Iterator<Integer>, scala.collection.Iterator<Integer>>
      implements Serializable {
    private static final long serialVersionUID = 1;

    @Override
    public scala.collection.Iterator<Integer> apply(scala.collection.Iterator<Integer> items) {
      return items;
    }
  }

  private static float[] sum() {
    return ExactInputs.add(ExactInputs.floats(0, LENGTH), ExactInputs.floats(1, LENGTH));
  }

  private double roundInAGang() {
    return Collectives.on(vectors)
        .run(
            (comm, items) -> {
              float[] mine = items.iterator().next();
              float[] total = sum();
              float[] data = new float[LENGTH];
              double[] seconds = new double[ROUNDS];
              for (int round = 0; round < ROUNDS; round++) {
                System.arraycopy(mine, 0, data, 0, LENGTH);
                comm.barrier();
                seconds[round] =
                    comm.max(Timing.seconds(() -> comm.allReduce(Tensor.of(data), ReduceOp.SUM)));
                Timing.check(Arrays.equals(data, total), "allReduce");
              }
              return Timing.median(seconds);
            });
  }

  private double wholeJob() throws Exception {
    int hash = Arrays.hashCode(expected);
    Collectives.RunFunction<float[], Integer> body =
        (comm, items) -> {
          float[] data = items.iterator().next().clone();
          comm.allReduce(Tensor.of(data), ReduceOp.SUM);
          return Arrays.hashCode(data);
        };
    return Timing.seconds(() -> Timing.check(Collectives.on(vectors).run(body) == hash, "The job"));
  }

  /** Times one round as MLlib does it: a job whose tasks fetch the last round's broadcast. */
  private double treeReduceAndBroadcast() throws Exception {
    Broadcast<float[]> last = model;
    Timing.Timed round =
        () -> {
          var fetching = vectors.map(mine -> Arrays.copyOf(mine, last.value().length));
          model = context.broadcast(fetching.treeReduce(ExactInputs::add));
        };
    double seconds = Timing.seconds(round);
    Timing.check(Arrays.equals(model.value(), expected), "treeReduce");
    last.destroy(true);
    return seconds;
  }
}
