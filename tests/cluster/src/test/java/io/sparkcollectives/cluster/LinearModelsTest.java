package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.ml.LinearRegression;
import io.sparkcollectives.ml.LinearSVC;
import io.sparkcollectives.ml.LogisticRegression;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ml.classification.LinearSVCModel;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.LinearRegressionModel;
import org.apache.spark.mllib.regression.LabeledPoint;
import org.apache.spark.mllib.util.LinearDataGenerator;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The three linear estimators on drawn params and awkward data, with live MLlib as the judge. */
class LinearModelsTest extends OnLocalSpark {

  static IntStream seeds() {
    return IntStream.range(
        0, Integer.parseInt(System.getenv().getOrDefault("ESTIMATOR_TRIES", "6")));
  }

  private static Random random(int seed) {
    return new Random(new SplittableRandom(seed).nextLong());
  }

  private static Dataset<Row> frame(Training data, int seed) {
    return data.frame(spark, Training.Storage.values()[seed % 3]);
  }

  private static double last(double[] history) {
    return history[history.length - 1];
  }

  private static void assertClose(double[] ours, double[] theirs, double tolerance) {
    double largest =
        DoubleStream.of(theirs).map(Math::abs).filter(Double::isFinite).max().orElse(0);
    assertThat(ours).containsExactly(theirs, within(tolerance * (1e-3 + largest)));
  }

  /** Asserts that an objective history starts with MLlib's steps, and ends at MLlib's value. */
  private static void assertSamePath(double[] ours, double[] theirs) {
    int steps = Math.min(6, Math.min(ours.length, theirs.length));
    assertClose(Arrays.copyOf(ours, steps), Arrays.copyOf(theirs, steps), 1e-9);
    assertThat(last(ours)).isCloseTo(last(theirs), within(1e-6));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void logistic(int seed) {
    Random random = random(seed);
    int classes = seed % 2 == 0 ? 2 : 4;
    double penalty = random.nextInt(4) * 0.02;
    double l1Share = random.nextInt(3) / 2.0;
    boolean unique = penalty > 0 && l1Share < 1;
    Dataset<Row> data = frame(Training.awkward(random, classes, true), seed);
    LogisticRegression estimator =
        new LogisticRegression()
            .setWeightCol("weight")
            .setRegParam(penalty)
            .setElasticNetParam(l1Share)
            .setFitIntercept(random.nextInt(3) > 0)
            .setStandardization(random.nextBoolean())
            .setFamily(random.nextInt(4) == 0 ? "multinomial" : "auto")
            .setMaxIter(400)
            .setTol(1e-9)
            .setRanks(1 + random.nextInt(3));
    LogisticRegressionModel ours = estimator.fit(data);
    LogisticRegressionModel theirs = Training.mllib(estimator).fit(data);

    assertSamePath(ours.summary().objectiveHistory(), theirs.summary().objectiveHistory());
    assertThat(ours.numClasses()).isEqualTo(theirs.numClasses());
    assertThat(ours.summary()).hasSameClassAs(theirs.summary());
    assertThat(ours.summary().accuracy()).isCloseTo(theirs.summary().accuracy(), within(0.02));
    if (unique) {
      assertClose(ours.coefficientMatrix().toArray(), theirs.coefficientMatrix().toArray(), 1e-3);
      assertClose(ours.interceptVector().toArray(), theirs.interceptVector().toArray(), 1e-3);
    }
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void linear(int seed) {
    Random random = random(seed + 1000);
    double penalty = random.nextInt(3) * 0.2;
    double l1Share = random.nextInt(3) / 2.0;
    boolean unique = penalty > 0 && l1Share < 1;
    Dataset<Row> data = frame(Training.awkward(random, 0, unique), seed);
    LinearRegression estimator =
        new LinearRegression()
            .setWeightCol("weight")
            .setRegParam(penalty)
            .setElasticNetParam(l1Share)
            .setFitIntercept(random.nextInt(3) > 0)
            .setStandardization(random.nextBoolean())
            .setSolver(seed % 2 == 0 ? "auto" : "l-bfgs")
            .setMaxIter(400)
            .setTol(1e-10)
            .setRanks(1 + random.nextInt(3));
    LinearRegressionModel ours = estimator.fit(data);
    LinearRegressionModel theirs = Training.mllib(estimator).fit(data);

    assertClose(ours.coefficients().toArray(), theirs.coefficients().toArray(), 1e-4);
    assertThat(ours.intercept()).isCloseTo(theirs.intercept(), within(1e-3));
    assertThat(ours.summary().r2()).isCloseTo(theirs.summary().r2(), within(1e-6));
    if (ours.summary().totalIterations() > 0) {
      assertThat(last(ours.summary().objectiveHistory()))
          .isCloseTo(last(theirs.summary().objectiveHistory()), within(1e-6));
    }
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void svc(int seed) {
    Random random = random(seed + 2000);
    Dataset<Row> data = frame(Training.awkward(random, 2, true), seed);
    LinearSVC estimator =
        new LinearSVC()
            .setWeightCol("weight")
            .setRegParam(random.nextInt(3) * 0.05)
            .setFitIntercept(random.nextBoolean())
            .setStandardization(random.nextBoolean())
            .setMaxIter(8);
    LinearSVCModel ours = estimator.fit(data);
    LinearSVCModel theirs = Training.mllib(estimator).fit(data);

    // At the hinge's corners rounding makes two runs diverge, so only the first steps must agree.
    assertSamePath(ours.summary().objectiveHistory(), theirs.summary().objectiveHistory());
    assertClose(ours.coefficients().toArray(), theirs.coefficients().toArray(), 1e-6);
    assertThat(ours.intercept()).isCloseTo(theirs.intercept(), within(1e-6));
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void theSvcEndsAsLowAsMllibs(int seed) {
    Random random = random(seed + 3000);
    Dataset<Row> data = frame(Training.awkward(random, 2, true), seed);
    LinearSVC estimator =
        new LinearSVC()
            .setWeightCol("weight")
            .setRegParam(0.5 + random.nextInt(3))
            .setFitIntercept(random.nextBoolean())
            .setMaxIter(200)
            .setTol(1e-10);
    assertThat(last(estimator.fit(data).summary().objectiveHistory()))
        .isCloseTo(
            last(Training.mllib(estimator).fit(data).summary().objectiveHistory()), within(1e-6));
  }

  /** Fits by R's glmnet, from Spark's LinearRegressionSuite. */
  @ParameterizedTest
  @CsvSource({
    "0, 0, 6.298698, 4.700706, 7.199082",
    "0.57, 1, 6.242284, 4.019605, 6.679538",
    "2.3, 0, 5.260103, 3.725522, 5.711203"
  })
  void glmnetsValuesHold(
      double penalty, double l1Share, double intercept, double first, double second) {
    List<Row> rows = new ArrayList<>();
    try {
      // The generator returns a Seq, whose class differs between Scala versions.
      Object points =
          LinearDataGenerator.class
              .getMethod(
                  "generateLinearInput",
                  double.class,
                  double[].class,
                  double[].class,
                  double[].class,
                  int.class,
                  int.class,
                  double.class)
              .invoke(
                  null,
                  6.3,
                  new double[] {4.7, 7.2},
                  new double[] {0.9, -1.3},
                  new double[] {0.7, 1.2},
                  10_000,
                  42,
                  0.1);
      for (var each = ((scala.collection.Iterable<?>) points).iterator(); each.hasNext(); ) {
        LabeledPoint point = (LabeledPoint) each.next();
        rows.add(RowFactory.create(point.features().asML(), point.label(), 1.0));
      }
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(e.getMessage(), e);
    }
    for (String solver : List.of("normal", "l-bfgs")) {
      LinearRegressionModel model =
          new LinearRegression()
              .setSolver(solver)
              .setRegParam(penalty)
              .setElasticNetParam(l1Share)
              .fit(spark.createDataFrame(rows, Training.SCHEMA));
      assertClose(
          new double[] {
            model.intercept(), model.coefficients().apply(0), model.coefficients().apply(1)
          },
          new double[] {intercept, first, second},
          1e-3);
    }
  }

  @ParameterizedTest
  @CsvSource({"true, 0", "false, 0", "true, 0.3"})
  void theNormalEquationsGiveMllibsStandardErrors(boolean intercept, double penalty) {
    Random random = random(3);
    double[][] x =
        Stream.generate(
                () ->
                    new double[] {
                      random.nextGaussian(), 50 + random.nextGaussian(), random.nextInt(2)
                    })
            .limit(90)
            .toArray(double[][]::new);
    Dataset<Row> data =
        frame(
            new Training(
                x,
                Stream.of(x).mapToDouble(row -> row[0] + random.nextGaussian()).toArray(),
                random.doubles(90).toArray()),
            2);
    LinearRegression estimator =
        new LinearRegression()
            .setWeightCol("weight")
            .setFitIntercept(intercept)
            .setRegParam(penalty);
    var ours = estimator.fit(data).summary();
    var theirs = Training.mllib(estimator).fit(data).summary();
    assertClose(ours.coefficientStandardErrors(), theirs.coefficientStandardErrors(), 1e-8);
    assertClose(ours.pValues(), theirs.pValues(), 1e-8);
  }

  @ParameterizedTest
  @EnumSource(Training.Storage.class)
  void aColumnOfTimestampsAndItsCopyKeepTheirSlope(Training.Storage storage) {
    double[][] x =
        IntStream.range(0, 99)
            .mapToObj(i -> new double[] {1.7e12 + i, i % 3, 1.7e12 + i})
            .toArray(double[][]::new);
    Training data =
        new Training(
            x,
            IntStream.range(0, 99).mapToDouble(i -> 2 * i + 5 * (i % 3)).toArray(),
            Training.unlabelled(x).weights());
    assertClose(
        new LinearRegression().fit(data.frame(spark, storage)).coefficients().toArray(),
        new double[] {1, 5, 1},
        1e-6);
  }

  @ParameterizedTest
  @CsvSource({"0, auto", "1, auto", "2, auto", "1, multinomial"})
  void oneLabelNeedsNoTraining(double label, String family) {
    Training drawn = Training.awkward(random(4), 2, false);
    Arrays.fill(drawn.labels(), label);
    Dataset<Row> data = frame(drawn, 1);
    LogisticRegression logistic = new LogisticRegression().setFamily(family);
    LogisticRegressionModel ours = logistic.fit(data);
    LogisticRegressionModel theirs = Training.mllib(logistic).fit(data);
    assertThat(ours.interceptVector()).isEqualTo(theirs.interceptVector());
    assertThat(ours.coefficientMatrix()).isEqualTo(theirs.coefficientMatrix());
    assertThat(ours.numClasses()).isEqualTo(theirs.numClasses());

    LinearRegressionModel linear = new LinearRegression().fit(data);
    assertThat(linear.intercept()).isEqualTo(label);
    assertThat(linear.coefficients().numNonzeros()).isZero();
  }

  @ParameterizedTest
  @EnumSource(Training.Storage.class)
  void aConstantThatRoundsGetsNoCoefficient(Training.Storage storage) {
    Training drawn = Training.awkward(random(6), 2, false);
    Arrays.setAll(drawn.weights(), i -> 0.1 * (i % 7));
    Stream.of(drawn.x()).forEach(row -> row[1] = 0.1);
    Dataset<Row> data = drawn.frame(spark, storage);
    assertThat(
            new LogisticRegression()
                .setWeightCol("weight")
                .setFitIntercept(false)
                .fit(data)
                .coefficients()
                .apply(1))
        .isZero();
    assertThat(new LinearRegression().setWeightCol("weight").fit(data).coefficients().apply(1))
        .isZero();
  }

  /** Wide enough for the optimiser's state to be sharded, with most columns unused. */
  @ParameterizedTest
  @CsvSource({"2, 0", "3, 0.3"})
  void aWideModelIsMllibs(int classes, double l1Share) {
    Random random = random(5);
    List<Row> rows = new ArrayList<>();
    for (int i = 0; i < 2000; i++) {
      int[] indices = random.ints(30, 0, 150_000).sorted().distinct().toArray();
      rows.add(
          RowFactory.create(
              Vectors.sparse(150_000, indices, random.doubles(indices.length).toArray()),
              (double) (indices[0] % classes),
              1.0));
    }
    Dataset<Row> data = spark.createDataFrame(rows, Training.SCHEMA).repartition(4).cache();
    LogisticRegression estimator =
        new LogisticRegression().setRegParam(0.02).setElasticNetParam(l1Share).setMaxIter(5);
    LogisticRegressionModel ours = estimator.fit(data);
    LogisticRegressionModel theirs = Training.mllib(estimator).fit(data);
    assertSamePath(ours.summary().objectiveHistory(), theirs.summary().objectiveHistory());
    assertThat(ours.coefficientMatrix()).hasSameClassAs(theirs.coefficientMatrix());
    assertClose(ours.coefficientMatrix().toArray(), theirs.coefficientMatrix().toArray(), 1e-8);
    assertClose(ours.interceptVector().toArray(), theirs.interceptVector().toArray(), 1e-8);
    data.unpersist();
  }
}
