package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.sparkcollectives.ml.KMeans;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.clustering.KMeansModel;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** k-means, judged by its cost beside MLlib's, and by clusters that are known. */
class KMeansTest extends OnLocalSpark {

  /** Blobs far apart, each with some zeros. The label is the blob. */
  private static Training blobs(Random random, int k) {
    double[][] centres =
        Stream.generate(
                () ->
                    random
                        .doubles(9, -60, 60)
                        .map(value -> Math.abs(value) < 15 ? 0 : value)
                        .toArray())
            .limit(k)
            .toArray(double[][]::new);
    int[] blobs = random.ints(300, 0, k).toArray();
    return new Training(
        IntStream.of(blobs)
            .mapToObj(
                c ->
                    DoubleStream.of(centres[c])
                        .map(value -> value == 0 ? 0 : value + random.nextGaussian())
                        .toArray())
            .toArray(double[][]::new),
        IntStream.of(blobs).asDoubleStream().toArray(),
        random.ints(300, 0, 4).asDoubleStream().toArray());
  }

  private static double cost(Training data, KMeansModel model, boolean cosine) {
    return IntStream.range(0, data.x().length)
        .mapToDouble(
            i -> {
              Vector row = Vectors.dense(data.x()[i]);
              return data.weights()[i]
                  * Stream.of(model.clusterCenters())
                      .mapToDouble(
                          centre ->
                              cosine
                                  ? 1
                                      - row.dot(centre)
                                          / Vectors.norm(row, 2)
                                          / Vectors.norm(centre, 2)
                                  : Vectors.sqdist(row, centre))
                      .min()
                      .orElseThrow();
            })
        .sum();
  }

  @ParameterizedTest
  @MethodSource("io.sparkcollectives.cluster.LinearModelsTest#seeds")
  void theCostIsAsLowAsMllibs(int seed) {
    Random random = new Random(new SplittableRandom(seed).nextLong());
    int k = 2 + random.nextInt(6);
    boolean cosine = seed % 2 == 1;
    Training data = blobs(random, k);
    Dataset<Row> frame = data.frame(spark, Training.Storage.values()[seed % 3]);
    KMeans estimator =
        new KMeans()
            .setK(k)
            .setWeightCol("weight")
            .setSeed(seed)
            .setTol(0)
            .setDistanceMeasure(cosine ? "cosine" : "euclidean")
            .setRanks(1 + random.nextInt(3));
    KMeansModel ours = estimator.fit(frame);

    assertThat(cost(data, ours, cosine))
        .isLessThanOrEqualTo(cost(data, Training.mllib(estimator).fit(frame), cosine) * (1 + 1e-9));
    assertThat(ours.summary().trainingCost())
        .isCloseTo(cost(data, ours, cosine), withinPercentage(1e-6));
    assertThat(ours.summary().clusterSizes())
        .containsExactlyInAnyOrder(
            IntStream.range(0, k)
                .mapToLong(c -> DoubleStream.of(data.labels()).filter(blob -> blob == c).count())
                .toArray());
    assertThat(estimator.fit(frame).clusterCenters()).isEqualTo(ours.clusterCenters());
  }

  @ParameterizedTest
  @EnumSource(Training.Storage.class)
  void nearClustersFarFromTheOriginAreToldApart(Training.Storage storage) {
    double[][] x =
        IntStream.range(0, 120)
            .mapToObj(i -> new double[] {i % 2 * 1e10, i % 4 < 2 ? 0 : 10, i % 3 == 0 ? 1 : 0})
            .toArray(double[][]::new);
    KMeansModel model = new KMeans().setK(4).fit(Training.unlabelled(x).frame(spark, storage));
    assertThat(model.summary().trainingCost()).isCloseTo(120 * 2 / 9.0, within(1e-9));
  }

  @ParameterizedTest
  @ValueSource(strings = {"random", "k-means||"})
  void fewerDifferentRowsGiveFewerCentres(String start) {
    double[][] x =
        IntStream.range(0, 500)
            .mapToObj(i -> new double[] {i == 77 ? 5 : i % 2})
            .toArray(double[][]::new);
    KMeansModel model =
        new KMeans()
            .setK(6)
            .setInitMode(start)
            .fit(Training.unlabelled(x).frame(spark, Training.Storage.MIXED));
    assertThat(Stream.of(model.clusterCenters()).map(centre -> centre.apply(0)))
        .containsExactlyInAnyOrder(0.0, 1.0, 5.0);
  }

  /** 60,000 rows of over 100 bytes, so that the ranks pass rows on in several rounds. */
  @Test
  void mostRowsInOnePartitionCountOnceEach() {
    Dataset<Long> ids = spark.range(0, 57_000, 1, 1).union(spark.range(57_000, 60_000, 1, 2));
    Dataset<Row> data =
        ids.selectExpr("concat(array(double(id % 3 * 1e7 + id)), array_repeat(1d, 9)) AS features");
    assertThat(data.groupBy(functions.spark_partition_id()).count().collectAsList())
        .extracting(row -> row.getLong(1))
        .containsExactlyInAnyOrder(57_000L, 1_500L, 1_500L);

    KMeansModel model = new KMeans().setK(3).setRanks(3).setTol(0).fit(data);

    // Cluster c holds 20,000 values at intervals of 3. A lost or repeated row would move its mean.
    assertThat(Stream.of(model.clusterCenters()).map(centre -> centre.apply(0)))
        .containsExactlyInAnyOrder(29_998.5, 1e7 + 29_999.5, 2e7 + 30_000.5);
    double variance = 9 * (20_000.0 * 20_000 - 1) / 12;
    assertThat(model.summary().trainingCost()).isCloseTo(60_000 * variance, withinPercentage(1e-8));
  }

  @Test
  void arraysOfFloatsAreRowsToo() {
    KMeansModel model =
        new KMeans()
            .fit(
                spark
                    .range(0, 10, 1, 2)
                    .selectExpr("array(float((id & 1) * 100 + id)) AS features"));
    assertThat(Stream.of(model.clusterCenters()).map(centre -> centre.apply(0)))
        .containsExactlyInAnyOrder(4.0, 105.0);
  }
}
