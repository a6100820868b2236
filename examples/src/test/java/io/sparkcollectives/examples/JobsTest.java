package io.sparkcollectives.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.examples.input.Generated;
import io.sparkcollectives.examples.input.Sample;
import io.sparkcollectives.examples.input.Samples;
import io.sparkcollectives.examples.jobs.BestSplit;
import io.sparkcollectives.examples.jobs.Bloom;
import io.sparkcollectives.examples.jobs.KMeans;
import io.sparkcollectives.examples.jobs.Logistic;
import io.sparkcollectives.examples.jobs.Pca;
import io.sparkcollectives.examples.jobs.Progress;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.ToDoubleBiFunction;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.mllib.clustering.KMeansModel;
import org.apache.spark.mllib.linalg.Vector;
import org.apache.spark.mllib.linalg.Vectors;
import org.apache.spark.mllib.linalg.distributed.RowMatrix;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.util.sketch.BloomFilter;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The jobs beside MLlib, or beside a sequential computation. */
class JobsTest extends OnSpark {
  private static final CountDownLatch PRINTED = new CountDownLatch(1);
  private final List<String> lines = new CopyOnWriteArrayList<>();

  private <R> R watched(Function<Progress, R> job) {
    try (Progress progress = new Progress(spark.sparkContext(), lines::add)) {
      return job.apply(progress);
    }
  }

  private static JavaRDD<Vector> vectors(Samples samples) {
    int width = samples.width();
    return samples.rows().map(row -> Vectors.dense(row.toDense(width))).cache();
  }

  private static Samples samples(List<Sample> rows) {
    return Samples.of(new JavaSparkContext(spark.sparkContext()).parallelize(rows, 2));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void logisticRegressionFindsMllibsModel(boolean sparse) throws IOException {
    Samples samples =
        sparse
            ? Generated.wide(spark, 500, 3000, 2)
            : Samples.of(
                Digits.samples(spark)
                    .rows()
                    .map(row -> Sample.dense(row.label() % 2, row.values())));
    int width = samples.width();
    LogisticRegressionModel expected =
        new LogisticRegression()
            .setRegParam(0.1)
            .setTol(1e-12)
            .setMaxIter(200)
            .fit(
                spark.createDataFrame(
                    samples
                        .rows()
                        .map(
                            row ->
                                RowFactory.create(
                                    row.label(),
                                    new org.apache.spark.ml.linalg.DenseVector(
                                        row.toDense(width)))),
                    new StructType()
                        .add("label", DataTypes.DoubleType)
                        .add("features", org.apache.spark.ml.linalg.SQLDataTypes.VectorType())));
    double[] found =
        watched(progress -> new Logistic(200, 0.1, 0).fit(samples, 3, progress).collect()).stream()
            .flatMapToDouble(block -> DoubleStream.of(block.weights()))
            .toArray();
    assertThat(Arrays.copyOf(found, width))
        .containsExactly(expected.coefficients().toArray(), within(1e-4));
    assertThat(found[width]).isCloseTo(expected.intercept(), within(1e-4));
    double[] losses = expected.summary().objectiveHistory();
    assertThat(Double.parseDouble(lines.get(lines.size() - 1).replaceAll(".* ", "")))
        .isCloseTo(losses[losses.length - 1], within(1e-7));
  }

  @Test
  void kMeansTakesMllibsStepsFromTheSameStart() throws IOException {
    // Without ties between centres, which the two break differently.
    Samples samples =
        Samples.of(
            Digits.samples(spark)
                .rows()
                .map(
                    row -> {
                      Random noise = new Random(Arrays.hashCode(row.values()));
                      return Sample.dense(
                          0,
                          DoubleStream.of(row.values())
                              .map(value -> value + noise.nextDouble())
                              .toArray());
                    }));
    double[][] start = watched(progress -> new KMeans(6, 0, 3).fit(samples, 3, progress)).centres();
    KMeans.Model found = watched(progress -> new KMeans(6, 8, 3).fit(samples, 3, progress));
    JavaRDD<Vector> vectors = vectors(samples);
    KMeansModel expected =
        new org.apache.spark.mllib.clustering.KMeans()
            .setK(6)
            .setMaxIterations(8)
            .setEpsilon(0)
            .setInitialModel(
                new KMeansModel(Stream.of(start).map(Vectors::dense).toArray(Vector[]::new)))
            .run(vectors.rdd());
    for (int c = 0; c < 6; c++) {
      assertThat(found.centres()[c])
          .containsExactly(expected.clusterCenters()[c].toArray(), within(1e-9));
    }
    assertThat(found.cost()).isCloseTo(expected.computeCost(vectors.rdd()), within(1e-3));
    assertThat(lines).hasSize(8);
  }

  @Test
  void pcaFindsMllibsComponents() throws IOException {
    Samples samples = Digits.samples(spark);
    Pca.Model found = watched(progress -> new Pca(4, 300).fit(spark, samples, 3, progress));
    var expected =
        new RowMatrix(vectors(samples).rdd()).computePrincipalComponentsAndExplainedVariance(4);
    assertThat(found.hasConverged()).isTrue();
    for (int c = 0; c < 4; c++) {
      double[] column = Arrays.copyOfRange(expected._1().toArray(), 64 * c, 64 * c + 64);
      double sign = Math.signum(column[36] * found.components()[c][36]);
      assertThat(found.components()[c])
          .containsExactly(
              DoubleStream.of(column).map(value -> sign * value).toArray(), within(1e-6));
      assertThat(found.variances()[c] / found.totalVariance())
          .isCloseTo(expected._2().apply(c), within(1e-9));
    }
  }

  @Test
  void pcaOfPointsOnALineFarFromTheOrigin() {
    Samples samples =
        samples(
            IntStream.range(0, 3)
                .mapToObj(i -> Sample.dense(0, new double[] {1e9 + 3 * i, 1e9 + 4 * i, 7}))
                .toList());
    Pca.Model found = watched(progress -> new Pca(3, 50).fit(spark, samples, 2, progress));
    assertThat(found.variances()).containsExactly(new double[] {25, 0, 0}, within(1e-6));
    assertThat(found.components()[0]).containsExactly(new double[] {0.6, 0.8, 0}, within(1e-6));
  }

  private static double squaredError(List<Sample> rows) {
    double mean = rows.stream().mapToDouble(Sample::label).average().orElse(0);
    return rows.stream().mapToDouble(row -> (row.label() - mean) * (row.label() - mean)).sum();
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void theBestSplitIsThatOfAnExhaustiveSearch(boolean sparse) throws IOException {
    Samples samples = sparse ? Generated.wide(spark, 400, 100, 2) : Digits.samples(spark);
    List<Sample> rows = samples.rows().collect();
    IdentityHashMap<Sample, double[]> dense = new IdentityHashMap<>();
    rows.forEach(row -> dense.put(row, row.toDense(samples.width())));
    ToDoubleBiFunction<Integer, Double> gain =
        (feature, threshold) ->
            squaredError(rows)
                - rows.stream()
                    .collect(Collectors.partitioningBy(row -> dense.get(row)[feature] <= threshold))
                    .values()
                    .stream()
                    .mapToDouble(JobsTest::squaredError)
                    .sum();
    double best =
        IntStream.range(0, samples.width() * 16)
            .mapToDouble(i -> gain.applyAsDouble(i / 16, (double) (i % 16)))
            .max()
            .orElseThrow();
    BestSplit.Split found = watched(progress -> new BestSplit(255).find(samples, 3, progress));
    assertThat(found.gain()).isCloseTo(best, within(1e-7));
    assertThat(gain.applyAsDouble(found.feature(), found.threshold()))
        .isCloseTo(best, within(1e-7));
    assertThat(found.left())
        .isEqualTo(
            rows.stream()
                .filter(row -> dense.get(row)[found.feature()] <= found.threshold())
                .count());
  }

  @Test
  void theBloomFilterIsTheSequentialOne() throws IOException {
    BloomFilter expected = BloomFilter.create(5000, 0.02);
    IntStream.range(0, 5000).forEach(i -> expected.putString("user-" + i));
    byte[] found =
        watched(progress -> new Bloom(0.02).build(Generated.keys(spark, 5000, 2), 3, progress));
    assertThat(BloomFilter.readFrom(new ByteArrayInputStream(found))).isEqualTo(expected);
  }

  @Test
  void inputsThatAJobCannotUseAreNamed() {
    Samples same = samples(Collections.nCopies(4, Sample.dense(1, new double[] {2})));
    assertThatThrownBy(() -> watched(progress -> new KMeans(2, 5, 1).fit(same, 2, progress)))
        .hasMessageContaining("only 1 different rows");
    assertThatThrownBy(
            () -> watched(progress -> new Logistic(5, 0, 0).fit(same, 2, progress).count()))
        .hasMessageContaining("expected two classes");
  }

  /** The job ends only once the driver has printed a line, so it shows that lines come early. */
  @Test
  void progressArrivesWhileTheGangRuns() throws IOException {
    Samples samples = Digits.samples(spark);
    try (Progress progress = new Progress(spark.sparkContext(), line -> PRINTED.countDown())) {
      boolean seen =
          Collectives.on(samples.rows())
              .ranks(1)
              .run(
                  (comm, rows) -> {
                    progress.report(comm, "%s", "started");
                    return PRINTED.await(60, TimeUnit.SECONDS);
                  });
      assertThat(seen).isTrue();
    }
  }
}
