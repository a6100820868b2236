package io.sparkcollectives.examples.input;

import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;

/** Synthetic inputs, which the executors generate. */
public final class Generated {
  private static final int ONES_PER_ROW = 40;

  private Generated() {}

  /**
   * Returns sparse rows like hashed text: about 40 ones each, with low indices far more often than
   * high ones. The class follows a linear model, with noise.
   */
  public static SampleSet wide(SparkSession spark, int rows, int features, int partitions) {
    JavaRDD<Long> ids = spark.range(0, rows, 1, partitions).toJavaRDD();
    return SampleSet.load(ids.map(id -> wideRow(id, features)));
  }

  private static Sample wideRow(long id, int features) {
    SplittableRandom random = new SplittableRandom(id).split();
    IntStream drawn = random.doubles(ONES_PER_ROW).mapToInt(u -> (int) (features * u * u * u));
    // Row 0 has the last feature, so that the input has its full width.
    IntStream last = id == 0 ? IntStream.of(features - 1) : IntStream.empty();
    int[] indices = IntStream.concat(drawn, last).sorted().distinct().toArray();
    double margin =
        IntStream.of(indices).mapToDouble(i -> new SplittableRandom(i).nextDouble(-1, 1)).sum();
    double[] ones = IntStream.of(indices).mapToDouble(index -> 1).toArray();
    return new Sample(random.nextDouble() < 1 / (1 + Math.exp(-margin)) ? 1 : 0, "", indices, ones);
  }

  /** Returns the keys user-0, user-1 and so on. */
  public static SampleSet keys(SparkSession spark, int rows, int partitions) {
    JavaRDD<Long> ids = spark.range(0, rows, 1, partitions).toJavaRDD();
    return SampleSet.load(ids.map(id -> new Sample(0, "user-" + id, null, new double[0])));
  }
}
