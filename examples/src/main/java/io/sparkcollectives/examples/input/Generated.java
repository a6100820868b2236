package io.sparkcollectives.examples.input;

import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.apache.spark.sql.SparkSession;

/** Inputs that are made where they are read. */
public final class Generated {
  private static final int ENTRIES = 40;

  private Generated() {}

  /**
   * Sparse rows like hashed text: about 40 ones each, with low indices far more often than high
   * ones. The class follows a linear model, with noise.
   */
  public static Samples wide(SparkSession spark, int rows, int features, int partitions) {
    return Samples.of(
        spark
            .range(0, rows, 1, partitions)
            .toJavaRDD()
            .map(
                id -> {
                  SplittableRandom random = new SplittableRandom(id).split();
                  IntStream drawn =
                      random.doubles(ENTRIES).mapToInt(u -> (int) (features * u * u * u));
                  int[] indices =
                      IntStream.concat(
                              drawn, id == 0 ? IntStream.of(features - 1) : IntStream.empty())
                          .sorted()
                          .distinct()
                          .toArray();
                  double margin =
                      IntStream.of(indices)
                          .mapToDouble(index -> new SplittableRandom(index).nextDouble(-1, 1))
                          .sum();
                  return new Sample(
                      random.nextDouble() < 1 / (1 + Math.exp(-margin)) ? 1 : 0,
                      "",
                      indices,
                      IntStream.of(indices).mapToDouble(index -> 1).toArray());
                }));
  }

  /** user-0, user-1 and so on. */
  public static Samples keys(SparkSession spark, int rows, int partitions) {
    return Samples.of(
        spark
            .range(0, rows, 1, partitions)
            .toJavaRDD()
            .map(id -> new Sample(0, "user-" + id, null, new double[0])));
  }
}
