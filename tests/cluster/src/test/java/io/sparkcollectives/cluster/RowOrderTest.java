package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.ml.KMeans;
import io.sparkcollectives.ml.LinearRegression;
import io.sparkcollectives.ml.LinearSVC;
import io.sparkcollectives.ml.LogisticRegression;
import io.sparkcollectives.ml.PCA;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * However the rows are sorted and partitioned, an estimator gives MLlib's model of one partition.
 */
class RowOrderTest extends OnLocalSpark {
  enum Arrangement {
    SORTED_BY_FEATURE,
    SORTED_BY_LABEL,
    ONE_KEY_EACH,
    A_RANK_OF_THREE,
    AN_EMPTY_RANK
  }

  static Stream<Arguments> cases() {
    int count = Math.max(Arrangement.values().length, (int) LinearModelsTest.seeds().count() - 1);
    return IntStream.range(0, count)
        .mapToObj(
            seed -> Arguments.of(Arrangement.values()[seed % Arrangement.values().length], seed));
  }

  /** Arranges the rows in three partitions, one for each rank. */
  private static Dataset<Row> arranged(Training data, Arrangement how, Random random) {
    int feature = random.nextInt(data.width());
    List<Row> rows =
        new ArrayList<>(
            data.frame(spark, Training.Storage.values()[random.nextInt(3)]).collectAsList());
    boolean byFeature =
        how == Arrangement.SORTED_BY_FEATURE
            || (how != Arrangement.SORTED_BY_LABEL && random.nextBoolean());
    rows.sort(
        Comparator.comparingDouble(
            row -> byFeature ? row.<Vector>getAs(0).apply(feature) : row.getDouble(1)));
    int odd = random.nextInt(3);
    List<List<Row>> partitions = Stream.<List<Row>>generate(ArrayList::new).limit(3).toList();
    for (int i = 0; i < rows.size(); i++) {
      int other = (odd + 1 + 2 * i / rows.size()) % 3;
      int partition =
          switch (how) {
            case SORTED_BY_FEATURE, SORTED_BY_LABEL -> 3 * i / rows.size();
            case ONE_KEY_EACH -> Math.floorMod((int) rows.get(i).getDouble(1), 3);
            case A_RANK_OF_THREE -> i < 3 ? odd : other;
            case AN_EMPTY_RANK -> other;
          };
      partitions.get(partition).add(rows.get(i));
    }
    return spark.createDataFrame(
        new JavaSparkContext(spark.sparkContext())
            .parallelize(partitions, 3)
            .flatMap(List::iterator),
        Training.SCHEMA);
  }

  private static <M extends Model<M>> void assertSameModel(
      Estimator<M> estimator,
      Training data,
      Arrangement how,
      Random random,
      Function<M, double[]> numbers) {
    double[] expected =
        numbers.apply(
            Training.mllib(estimator).fit(data.frame(spark, Training.Storage.DENSE).coalesce(1)));
    double largest = DoubleStream.of(expected).map(Math::abs).max().orElseThrow();
    assertThat(largest).isPositive();
    assertThat(numbers.apply(estimator.fit(arranged(data, how, random))))
        .as(estimator.uid())
        .containsExactly(expected, within(1e-6 * largest));
  }

  private static double[] with(Vector coefficients, double intercept) {
    return DoubleStream.concat(DoubleStream.of(coefficients.toArray()), DoubleStream.of(intercept))
        .toArray();
  }

  @ParameterizedTest
  @MethodSource("cases")
  void theLinearModelsAndPca(Arrangement how, int seed) {
    Random random = new Random(new SplittableRandom(seed).nextLong());
    assertSameModel(
        new LogisticRegression().setWeightCol("weight").setRegParam(0.02).setMaxIter(5),
        Training.awkward(random, 2 + random.nextInt(2), false),
        how,
        random,
        model -> model.coefficientMatrix().toArray());
    assertSameModel(
        new LinearSVC().setWeightCol("weight").setRegParam(0.05).setMaxIter(4),
        Training.awkward(random, 2, false),
        how,
        random,
        model -> with(model.coefficients(), model.intercept()));
    assertSameModel(
        new LinearRegression()
            .setWeightCol("weight")
            .setRegParam(0.1)
            .setMaxIter(5)
            .setSolver(random.nextBoolean() ? "normal" : "l-bfgs"),
        Training.awkward(random, 0, false),
        how,
        random,
        model -> with(model.coefficients(), model.intercept()));
    assertSameModel(
        new PCA().setInputCol("features").setK(1),
        Training.awkward(random, 2, false),
        how,
        random,
        model -> DoubleStream.of(model.pc().values()).map(Math::abs).toArray());
  }

  /** The blobs lie far apart, so the best centres are their means, which one loop computes. */
  @ParameterizedTest
  @MethodSource("cases")
  void kMeans(Arrangement how, int seed) {
    Random random = new Random(new SplittableRandom(seed).nextLong());
    double[] blobs = random.ints(200, 0, 3).asDoubleStream().toArray();
    double[][] x =
        DoubleStream.of(blobs)
            .mapToObj(
                blob -> new double[] {1000 * blob + random.nextGaussian(), random.nextGaussian()})
            .toArray(double[][]::new);
    double[] means =
        IntStream.range(0, 3)
            .mapToDouble(
                blob ->
                    IntStream.range(0, x.length)
                        .filter(i -> blobs[i] == blob)
                        .mapToDouble(i -> x[i][0])
                        .average()
                        .orElseThrow())
            .toArray();
    Training data = new Training(x, blobs, Training.unlabelled(x).weights());
    Vector[] centres =
        new KMeans().setK(3).setSeed(seed).fit(arranged(data, how, random)).clusterCenters();
    assertThat(Stream.of(centres).mapToDouble(centre -> centre.apply(0)).sorted().toArray())
        .containsExactly(means, within(1e-9));
  }
}
