package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.ml.ALS;
import io.sparkcollectives.ml.DecisionTreeClassifier;
import io.sparkcollectives.ml.DecisionTreeRegressor;
import io.sparkcollectives.ml.GBTClassifier;
import io.sparkcollectives.ml.GBTRegressor;
import io.sparkcollectives.ml.KMeans;
import io.sparkcollectives.ml.LinearRegression;
import io.sparkcollectives.ml.LinearSVC;
import io.sparkcollectives.ml.LogisticRegression;
import io.sparkcollectives.ml.PCA;
import io.sparkcollectives.ml.RandomForestClassifier;
import io.sparkcollectives.ml.RandomForestRegressor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.logging.log4j.Level;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.classification.OneVsRest;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.linalg.Matrices;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.Param;
import org.apache.spark.ml.param.ParamMap;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.recommendation.ALSModel;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.ml.tuning.CrossValidatorModel;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.ml.util.MLWritable;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The estimators as parts of MLlib, on executor JVMs with about 14 MB of storage memory. */
class EstimatorsTest {
  private static SparkSession spark;
  private static Dataset<Row> data;

  @BeforeAll
  static void start() {
    spark =
        Sparks.start(
            "local-cluster[2,1,1024]",
            "spark.memory.fraction=0.02",
            "spark.serializer=org.apache.spark.serializer.KryoSerializer");
    data = Training.awkward(new Random(1), 2, false).frame(spark, Training.Storage.MIXED);
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  static Stream<Estimator<?>> all() {
    return Stream.of(
        new LogisticRegression(),
        new LinearSVC(),
        new LinearRegression(),
        new KMeans(),
        new DecisionTreeClassifier(),
        new DecisionTreeRegressor(),
        new RandomForestClassifier(),
        new RandomForestRegressor(),
        new GBTClassifier(),
        new GBTRegressor(),
        new PCA().setInputCol("features").setK(1));
  }

  private static Map<String, Object> params(Params owner) {
    return Stream.of(owner.params())
        .filter(param -> owner.isDefined(param) && !param.name().equals("outputCol"))
        .collect(Collectors.toMap(Param::name, param -> (Object) owner.getOrDefault(param)));
  }

  @ParameterizedTest
  @MethodSource("all")
  void eachStandsForMllibsClass(Estimator<?> ours, @TempDir Path folder) throws Exception {
    Class<?> mllib = ours.getClass().getSuperclass();
    if (!(ours instanceof PCA)) {
      assertThat(params(ours)).isEqualTo(params((Params) mllib.getConstructor().newInstance()));
    }
    assertThat(ours.copy(ParamMap.empty())).hasSameClassAs(ours);
    assertThat(ours.fit(data).parent()).isSameAs(ours);

    String path = folder.resolve("saved").toString();
    ours.set(ours.getParam("ranks"), 2);
    ((MLWritable) ours).save(path);
    assertThat(spark.read().text(path + "/metadata").first().getString(0))
        .contains(mllib.getName())
        .doesNotContain("sparkcollectives", "ranks");
    Params loaded = (Params) ours.getClass().getMethod("load", String.class).invoke(null, path);
    assertThat(loaded).hasSameClassAs(ours);
    assertThat(params(loaded)).isEqualTo(params(ours.clear(ours.getParam("ranks"))));
  }

  @ParameterizedTest
  @MethodSource("all")
  void arraysAreTrainedOnAsVectorsAre(Estimator<?> estimator, @TempDir Path folder) {
    spark
        .range(0, 40, 1, 1)
        .selectExpr("array(float(id), float(id % 7)) AS features", "double(id > 15) AS label")
        .write()
        .parquet(folder + "/rows");
    Dataset<Row> arrays = spark.read().parquet(folder + "/rows");
    Dataset<Row> vectors =
        arrays.withColumn(
            "features", org.apache.spark.ml.functions.array_to_vector(arrays.col("features")));
    assertThat(estimator.fit(arrays).transform(vectors).collectAsList())
        .isEqualTo(estimator.fit(vectors).transform(vectors).collectAsList());
    assertThatThrownBy(() -> new Pipeline().setStages(new PipelineStage[] {estimator}).fit(arrays))
        .hasMessageContainingAll("'features' holds arrays", "array_to_vector");
  }

  @Test
  void aCrossValidatorFitsFromSeveralThreads(@TempDir Path folder) throws IOException {
    LogisticRegression logistic = new LogisticRegression().setMaxIter(10);
    CrossValidatorModel tuned =
        new CrossValidator()
            .setEstimator(new Pipeline().setStages(new PipelineStage[] {logistic}))
            .setEstimatorParamMaps(
                new ParamGridBuilder()
                    .addGrid(logistic.elasticNetParam(), new double[] {1, 0})
                    .addGrid(logistic.regParam(), new double[] {1})
                    .addGrid(logistic.ranks(), new int[] {2})
                    .build())
            .setEvaluator(new BinaryClassificationEvaluator())
            .setNumFolds(2)
            .setParallelism(2)
            .fit(data);
    // So strong a lasso leaves no coefficient.
    assertThat(tuned.avgMetrics()[0]).isEqualTo(0.5);
    assertThat(tuned.avgMetrics()[1]).isGreaterThan(0.6);
    tuned.save(folder + "/tuned");
    assertThat(CrossValidatorModel.load(folder + "/tuned").getEstimatorParamMaps())
        .extracting(ParamMap::size)
        .containsExactly(2, 2);
    assertThat(
            ((Pipeline) CrossValidatorModel.load(folder + "/tuned").getEstimator())
                .getStages()[0].getClass())
        .isEqualTo(LogisticRegression.class.getSuperclass());
  }

  @Test
  void oneVsRestAndTheClassesOfTheMetadata() {
    Dataset<Row> three =
        Training.awkward(new Random(2), 3, false).frame(spark, Training.Storage.DENSE);
    LogisticRegression logistic = new LogisticRegression().setMaxIter(3);
    LogisticRegressionModel last =
        (LogisticRegressionModel) new OneVsRest().setClassifier(logistic).fit(three).models()[2];
    assertThat(last.coefficients().toArray())
        .containsExactly(
            Training.mllib(logistic)
                .fit(three.selectExpr("features", "int(label = 2) AS label"))
                .coefficients()
                .toArray(),
            within(1e-9));
    Dataset<Row> declared =
        three.withColumn(
            "label",
            three
                .col("label")
                .cast("int")
                .as("label", NominalAttribute.defaultAttr().withNumValues(5).toMetadata()));
    assertThat(logistic.fit(declared).summary().labels()).containsExactly(0, 1, 2);
    assertThat(logistic.fit(declared).numClasses()).isEqualTo(5);
  }

  @Test
  void boundsAndHuberAreLeftToMllibInOneLine() {
    int width = data.first().<Vector>getAs(0).size();
    LogisticRegression bounded =
        new LogisticRegression()
            .setMaxIter(3)
            .setLowerBoundsOnCoefficients(Matrices.ones(1, width))
            .setStandardization(false);
    assertThat(
            Warnings.during(
                    () ->
                        assertThat(bounded.fit(data).coefficients().apply(0)).isGreaterThan(0.999))
                .lines()
                .filter(line -> line.contains("MLlib's own solver")))
        .singleElement()
        .asString()
        .contains("bounds");
    LinearRegression huber = new LinearRegression().setLoss("huber").setMaxIter(3);
    assertThat(Warnings.during(() -> assertThat(huber.fit(data).scale()).isNotEqualTo(1)))
        .contains("the loss huber");
  }

  /** 64 MB of rows, in which the label is the sum of the first two columns. */
  private static Dataset<Row> large() {
    return spark.createDataFrame(
        spark
            .range(0, 80_000, 1, 5)
            .toJavaRDD()
            .map(
                id -> {
                  double[] values = new SplittableRandom(id).split().doubles(100).toArray();
                  return RowFactory.create(Vectors.dense(values), values[0] + values[1], 1.0);
                }),
        Training.SCHEMA);
  }

  @Test
  void rowsSpillAndAFitOutlivesAnExecutor() {
    List<String> lines = new CopyOnWriteArrayList<>();
    Consumer<String> killer =
        line -> {
          if (lines.isEmpty()) {
            killAnExecutor();
          }
          lines.add(line);
        };
    double[] expected = new double[100];
    Arrays.fill(expected, 0, 2, 1);
    // Without an intercept the fit takes enough iterations for the kill to land in its middle.
    LinearRegression estimator =
        new LinearRegression().setSolver("l-bfgs").setFitIntercept(false).setTol(0).setRanks(2);
    Warnings.watch(
        Level.INFO,
        killer,
        () ->
            assertThat(estimator.fit(large()).coefficients().toArray())
                .containsExactly(expected, within(1e-6)));
    // The second attempt starts again, or resumes if the first was slow enough to save.
    assertThat(lines)
        .filteredOn(line -> line.matches("LinearRegression.fit: (iteration   1: loss|resuming).*"))
        .hasSizeGreaterThan(1);
  }

  @Test
  void boostedTreesOnStoredBlocksOutliveAnExecutor() {
    Dataset<Row> rows = large();
    GBTRegressor estimator = new GBTRegressor().setMaxIter(25).setSubsamplingRate(0.8).setRanks(2);
    Model<?> calm = estimator.fit(rows);
    TreeComparison comparison = new TreeComparison(false);
    spark.conf().set("spark.collectives.internal.treeBytes", "1000000");
    try {
      comparison.check(resumed(estimator, rows), calm);
    } finally {
      spark.conf().unset("spark.collectives.internal.treeBytes");
    }
    assertThat(comparison.coverage()).isGreaterThan(0.95);
  }

  private static void killAnExecutor() {
    ProcessHandle.of(Sparks.executorPids().get(0)).orElseThrow().destroyForcibly();
  }

  /** Fits while an executor is killed after the fourth iteration. */
  private static <M extends Model<M>> M resumed(Estimator<M> estimator, Dataset<Row> rows) {
    List<String> lines = new CopyOnWriteArrayList<>();
    Consumer<String> killer =
        line -> {
          lines.add(line);
          if (line.contains("iteration   4")
              && lines.stream().noneMatch(each -> each.contains("resuming"))) {
            killAnExecutor();
          }
        };
    List<M> models = new ArrayList<>();
    spark.conf().set("spark.collectives.internal.alwaysCheckpoint", "true");
    try {
      Warnings.watch(Level.INFO, killer, () -> models.add(estimator.fit(rows)));
    } finally {
      spark.conf().unset("spark.collectives.internal.alwaysCheckpoint");
    }
    assertThat(lines).anyMatch(line -> line.contains("resuming model 1 of 1"));
    return models.get(0);
  }

  @Test
  void alsResumesAndItsModelOutlivesAnExecutor(@TempDir Path folder) throws IOException {
    Dataset<Row> ratings = AlsTest.ratings(spark, 20_000);
    ALS estimator = new ALS().setMaxIter(60).setImplicitPrefs(true).setRanks(2);
    estimator.fit(ratings).save(folder + "/calm");
    ALSModel calm = ALSModel.load(folder + "/calm");
    ALSModel resumed = resumed(estimator, ratings);
    List<String> lines = new CopyOnWriteArrayList<>();
    Warnings.watch(
        Level.INFO,
        lines::add,
        () -> {
          killAnExecutor();
          AlsTest.assertSameFactors(resumed, calm, 0);
        });
    assertThat(lines).noneMatch(line -> line.contains("ALS.fit"));

    // Without any copy, the model is trained again.
    spark.sparkContext().getPersistentRDDs().values().foreach(factors -> factors.unpersist(true));
    killAnExecutor();
    AlsTest.assertSameFactors(resumed, calm, 0);
  }

  /** The Vector API's kernels run only on Spark 4. The odd sizes exercise their remainder loops. */
  @ParameterizedTest
  @CsvSource({"matmul, breeze", "vectorEntries, 0"})
  void theOtherEnginesGiveTheSameModel(String setting, String value) {
    Random random = new Random(3);
    double[][] x =
        Stream.generate(() -> random.doubles(43).toArray()).limit(103).toArray(double[][]::new);
    Dataset<Row> three =
        new Training(
                x, random.ints(103, 0, 3).asDoubleStream().toArray(), random.doubles(103).toArray())
            .frame(spark, Training.Storage.DENSE);
    Supplier<double[]> fit =
        () ->
            DoubleStream.concat(
                    DoubleStream.of(
                        new LogisticRegression()
                            .setMaxIter(4)
                            .fit(three)
                            .coefficientMatrix()
                            .toArray()),
                    DoubleStream.of(new LinearRegression().fit(three).coefficients().toArray()))
                .toArray();
    double[] expected = fit.get();
    spark.conf().set("spark.collectives.internal." + setting, value);
    try {
      assertThat(fit.get()).containsExactly(expected, within(1e-9));
    } finally {
      spark.conf().unset("spark.collectives.internal." + setting);
    }
  }

  static Stream<Arguments> badRows() {
    Vector good = Vectors.dense(1, 2);
    LogisticRegression logistic = new LogisticRegression().setWeightCol("weight");
    return Stream.of(
        Arguments.of(logistic, RowFactory.create(null, 0.0, 1.0), "'features' holds null"),
        Arguments.of(
            logistic, RowFactory.create(Vectors.dense(1, Double.NaN), 0.0, 1.0), "NaN at index 1"),
        Arguments.of(
            new KMeans(),
            RowFactory.create(Vectors.dense(0, Double.POSITIVE_INFINITY).toSparse(), 0.0, 1.0),
            "Infinity at index 1"),
        Arguments.of(
            logistic,
            RowFactory.create(Vectors.dense(1, 2, 3), 0.0, 1.0),
            "holds a vector of length 2; expected 3, as in other rows"),
        Arguments.of(
            logistic, RowFactory.create(Vectors.dense(1, 1e200), 1.0, 1.0), "squares overflow"),
        Arguments.of(logistic, RowFactory.create(good, null, 1.0), "'label' holds null"),
        Arguments.of(logistic, RowFactory.create(good, -1.0, 1.0), "'label' holds -1.0"),
        Arguments.of(logistic, RowFactory.create(good, 3e8, 1.0), "the largest label plus one"),
        Arguments.of(logistic, RowFactory.create(good, 1.0, -2.0), "'weight' holds -2.0"),
        Arguments.of(
            new LogisticRegression().setFamily("binomial"),
            RowFactory.create(good, 2.0, 1.0),
            "has 3 classes"),
        Arguments.of(new LinearSVC(), RowFactory.create(good, 2.0, 1.0), "expected 0 or 1"),
        Arguments.of(new LinearSVC(), RowFactory.create(good, 0.0, 1.0), "has 1 class"),
        Arguments.of(
            new LinearRegression(), RowFactory.create(good, Double.NaN, 1.0), "'label' holds NaN"),
        Arguments.of(
            new KMeans().setDistanceMeasure("cosine"),
            RowFactory.create(Vectors.zeros(2), 0.0, 1.0),
            "no cosine distance"),
        Arguments.of(
            new PCA().setInputCol("features").setK(3),
            RowFactory.create(good, 0.0, 1.0),
            "k is 3"));
  }

  @ParameterizedTest
  @MethodSource("badRows")
  void badDataIsNamed(Estimator<?> estimator, Row bad, String message) {
    Dataset<Row> rows =
        spark.createDataFrame(
            List.of(RowFactory.create(Vectors.dense(3, 4), 0.0, 1.0), bad), Training.SCHEMA);
    assertThatThrownBy(() -> estimator.fit(rows))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContaining(message);
  }

  @Test
  void nothingToLearnFrom() {
    assertThatThrownBy(() -> new KMeans().fit(data.limit(0))).hasMessageContaining("has no rows");
    assertThatThrownBy(() -> new LinearSVC().setWeightCol("w").fit(data.selectExpr("*", "0 AS w")))
        .hasMessageContaining("'w' holds only zeros");
  }
}
