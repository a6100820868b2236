package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.sparkcollectives.ml.DecisionTreeClassifier;
import io.sparkcollectives.ml.DecisionTreeRegressor;
import io.sparkcollectives.ml.GBTClassifier;
import io.sparkcollectives.ml.GBTRegressor;
import io.sparkcollectives.ml.RandomForestClassifier;
import io.sparkcollectives.ml.RandomForestRegressor;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;
import org.apache.spark.ml.Estimator;
import org.apache.spark.ml.Model;
import org.apache.spark.ml.attribute.Attribute;
import org.apache.spark.ml.attribute.AttributeGroup;
import org.apache.spark.ml.attribute.NominalAttribute;
import org.apache.spark.ml.attribute.NumericAttribute;
import org.apache.spark.ml.classification.RandomForestClassificationModel;
import org.apache.spark.ml.evaluation.Evaluator;
import org.apache.spark.ml.evaluation.MulticlassClassificationEvaluator;
import org.apache.spark.ml.evaluation.RegressionEvaluator;
import org.apache.spark.ml.feature.RFormula;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.param.Params;
import org.apache.spark.ml.tree.ContinuousSplit;
import org.apache.spark.ml.tree.DecisionTreeModel;
import org.apache.spark.ml.tree.InternalNode;
import org.apache.spark.ml.tree.Node;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Trees, forests and boosted trees beside MLlib's, by which they are judged. */
class TreesTest extends OnLocalSpark {
  private static final int TRIES =
      Integer.parseInt(System.getenv().getOrDefault("ESTIMATOR_TRIES", "6"));
  private static final String TREE_BYTES = "spark.collectives.internal.treeBytes";

  @AfterEach
  void reset() {
    spark.conf().unset(TREE_BYTES);
  }

  private static <T> T oneOf(Random random, List<T> values) {
    return values.get(random.nextInt(values.size()));
  }

  /**
   * Columns that are categorical, mostly 0, constant, repeated or of few values, with labels that
   * follow them. A fifth of the rows are held out and some are in neither set.
   *
   * @param classes 0 for regression
   */
  private static Dataset<Row> awkward(Random random, int rows, int classes, List<Double> weights) {
    int width = 2 + random.nextInt(11);
    double density = oneOf(random, List.of(1.0, 1.0, 0.15));
    double[][] x = new double[rows][width];
    double[] scores = new double[rows];
    Attribute[] attributes = new Attribute[width];
    for (int j = 0; j < width; j++) {
      int kind = j == 0 ? 7 : random.nextInt(8);
      int categories = kind < 3 ? oneOf(random, List.of(1, 2, 3, 5, 6, 11)) : 0;
      attributes[j] =
          categories == 0
              ? NumericAttribute.defaultAttr()
              : NominalAttribute.defaultAttr().withNumValues(categories);
      double[] effects = random.doubles(12, -1, 1).toArray();
      for (int i = 0; i < rows; i++) {
        double value =
            switch (kind) {
              case 0, 1, 2 -> Math.min(random.nextInt(categories), 9);
              case 3 -> 2;
              case 4 -> x[i][0];
              case 5 -> random.nextInt(5) - 2;
              default -> random.nextGaussian();
            };
        x[i][j] = kind == 4 || random.nextDouble() < density ? value : 0;
        scores[i] += categories > 0 ? effects[(int) x[i][j]] : effects[0] * x[i][j];
      }
    }
    DoubleUnaryOperator label =
        score -> classes == 0 ? 3 * score + 5 : Math.floorMod((int) Math.floor(score), classes);
    Training training =
        new Training(
            x,
            DoubleStream.of(scores)
                .map(score -> label.applyAsDouble(score + 0.4 * random.nextGaussian()))
                .toArray(),
            DoubleStream.generate(() -> oneOf(random, weights)).limit(rows).toArray());
    Dataset<Row> frame =
        training.frame(
            spark,
            density < 1
                ? Training.Storage.SPARSE
                : oneOf(random, List.of(Training.Storage.values())));
    return frame
        .withColumn(
            "features",
            frame
                .col("features")
                .as("features", new AttributeGroup("features", attributes).toMetadata()))
        .selectExpr(
            "*",
            "CASE pmod(hash(features, label), 10) WHEN 0 THEN true WHEN 1 THEN true WHEN 2 THEN null ELSE false END AS held");
  }

  private static void set(Params estimator, String name, Object value) {
    if (estimator.hasParam(name)) {
      estimator.set(estimator.getParam(name), value);
    }
  }

  /** Draws the params, and also the ranks and budgets that decide how the work is cut. */
  private static void drawParams(Random random, Params estimator) {
    set(estimator, "weightCol", "weight");
    set(estimator, "seed", random.nextLong());
    set(
        estimator,
        "maxDepth",
        oneOf(random, estimator.hasParam("lossType") ? List.of(1, 2, 3) : List.of(0, 3, 4, 5, 7)));
    set(estimator, "maxBins", oneOf(random, List.of(11, 32, 32, 300)));
    set(estimator, "minInstancesPerNode", oneOf(random, List.of(1, 1, 9)));
    set(estimator, "minWeightFractionPerNode", oneOf(random, List.of(0.0, 0.0, 0.0371)));
    set(estimator, "minInfoGain", oneOf(random, List.of(0.0, 0.0, 0.01013)));
    set(estimator, "subsamplingRate", oneOf(random, List.of(1.0, 0.7)));
    set(estimator, "bootstrap", random.nextBoolean());
    set(estimator, "pruneTree", random.nextBoolean());
    set(estimator, "featureSubsetStrategy", oneOf(random, List.of("all", "1.0", "99")));
    set(estimator, "numTrees", 3);
    set(estimator, "ranks", 1 + random.nextInt(3));
    spark.conf().set(TREE_BYTES, oneOf(random, List.of("33554432", "9000")));
  }

  private static <M extends Model<M>> void compare(
      Estimator<M> ours, Dataset<Row> data, TreeComparison comparison) {
    try {
      comparison.check(ours.fit(data), Training.mllib(ours).fit(data));
    } catch (AssertionError e) {
      throw new AssertionError(ours.extractParamMap().toString(), e);
    }
  }

  @Test
  void classifiersWithWholeWeightsAreMllibsExactly() {
    Random random = new Random(1);
    for (int i = 0; i < 2 * TRIES; i++) {
      Estimator<?> ours = i % 2 == 0 ? new DecisionTreeClassifier() : new RandomForestClassifier();
      drawParams(random, ours);
      set(ours, "impurity", oneOf(random, List.of("gini", "Entropy")));
      List<Double> weights = oneOf(random, List.of(List.of(1.0), List.of(0.0, 1.0, 3.0)));
      compare(
          ours,
          awkward(random, 400, oneOf(random, List.of(2, 3, 5)), weights),
          new TreeComparison(true));
    }
  }

  @Test
  void otherForestsAreMllibsUpToRounding() {
    Random random = new Random(2);
    TreeComparison comparison = new TreeComparison(false);
    for (int i = 0; i < TRIES; i++) {
      Estimator<?> ours =
          List.of(
                  new DecisionTreeRegressor(),
                  new RandomForestRegressor(),
                  new DecisionTreeClassifier())
              .get(i % 3);
      drawParams(random, ours);
      List<Double> weights =
          i % 3 < 2 && random.nextBoolean() ? List.of(1.0) : List.of(0.013, 0.7, 1.9);
      compare(ours, awkward(random, 900, i % 3 < 2 ? 0 : 3, weights), comparison);
    }
    assertThat(comparison.coverage()).isGreaterThan(0.7);
  }

  @Test
  void boostedTreesAreMllibsUpToRounding() {
    Random random = new Random(3);
    TreeComparison comparison = new TreeComparison(false);
    for (int i = 0; i < TRIES; i++) {
      Estimator<?> ours = i % 3 == 0 ? new GBTClassifier() : new GBTRegressor();
      drawParams(random, ours);
      set(ours, "lossType", List.of("logistic", "squared", "absolute").get(i % 3));
      set(ours, "maxIter", 4);
      set(ours, "stepSize", oneOf(random, List.of(0.1, 0.45)));
      set(ours, "validationIndicatorCol", i % 2 == 0 ? "held" : "");
      set(ours, "validationTol", oneOf(random, List.of(0.0, 0.04)));
      List<Double> weights = oneOf(random, List.of(List.of(1.0), List.of(0.3, 1.7)));
      compare(ours, awkward(random, 1200, i % 3 == 0 ? 2 : 0, weights), comparison);
    }
    assertThat(comparison.coverage()).isGreaterThan(0.6);
  }

  @Test
  void sampledThresholdsAndBagsAreMllibsWhereverTheRowsGo() {
    Random random = new Random(4);
    Dataset<Row> data = awkward(random, 30_000, 3, List.of(1.0));
    RandomForestClassifier forest =
        new RandomForestClassifier().setNumTrees(2).setFeatureSubsetStrategy("all");
    // The ranks pass rows on from three full partitions of five, and share a single one.
    compare(forest.setRanks(2), data, new TreeComparison(true));
    spark.conf().set(TREE_BYTES, "200000");
    compare(forest.setRanks(3).setMaxBins(150), data.coalesce(1), new TreeComparison(true));
  }

  @Test
  void anOutlierDoesNotBlurTheOtherRows() {
    // With the outlier alone on the right, the left child's sums are 1e-15 of its parent's.
    Dataset<Row> data =
        spark
            .range(0, 30, 1, 3)
            .selectExpr(
                "array(double(id)) AS features",
                "if(id = 29, 1e13, if(id < 11, 1e-3, 2e-3)) AS label");
    InternalNode root =
        (InternalNode) new DecisionTreeRegressor().setMaxDepth(2).fit(data).rootNode();
    assertThat(((InternalNode) root.leftChild()).split()).isEqualTo(new ContinuousSplit(0, 10.5));
  }

  @Test
  void withNothingToSplitByATreeIsALeaf() {
    for (int rows : new int[] {1, 12}) {
      Dataset<Row> data =
          spark.range(0, rows, 1, 3).selectExpr("array(0d, 7d) AS features", "id AS label");
      assertThat(new GBTRegressor().setMaxIter(2).fit(data).predict(Vectors.zeros(2)))
          .isCloseTo((rows - 1) / 2.0, within(1e-12));
      assertThat(
              new RandomForestClassifier().setFeatureSubsetStrategy("1").fit(data).totalNumNodes())
          .isEqualTo(20);
    }
  }

  private static Dataset<Row> table(String file, String label) {
    Dataset<Row> read =
        spark
            .read()
            .option("inferSchema", true)
            .csv(Sparks.ROOT.resolve("notebooks/data/" + file).toString());
    Dataset<Row> named =
        read.toDF(Stream.of(read.columns()).map(name -> name.substring(1)).toArray(String[]::new));
    // The formula makes a column of strings into categorical features.
    return new RFormula()
        .setFormula(label + " ~ .")
        .fit(named)
        .transform(named)
        .select("features", "label")
        .cache();
  }

  @Test
  void abalones() {
    Dataset<Row> shells = table("abalone.csv", "c8");
    TreeComparison comparison = new TreeComparison(false);
    compare(new DecisionTreeRegressor().setMaxDepth(7), shells, comparison);
    compare(new GBTRegressor().setMaxIter(4).setMaxDepth(3), shells, comparison);
    assertThat(comparison.coverage()).isGreaterThan(0.75);
    assertAsGoodAsMllib(new RandomForestRegressor(), shells, new RegressionEvaluator());
  }

  @Test
  void wines() {
    Dataset<Row> wines = table("winequality-white.csv", "c11");
    compare(new DecisionTreeClassifier().setMaxDepth(14), wines, new TreeComparison(true));
    assertAsGoodAsMllib(
        new RandomForestClassifier(),
        wines,
        new MulticlassClassificationEvaluator().setMetricName("logLoss"));
  }

  /**
   * Subsets of features are drawn otherwise, so forests are compared by their mean held-out error.
   */
  private static <M extends Model<M>> void assertAsGoodAsMllib(
      Estimator<M> ours, Dataset<Row> data, Evaluator error) {
    Dataset<Row>[] parts = data.randomSplit(new double[] {3, 1}, 1);
    double[] errors = new double[2];
    for (long seed = 0; seed < 3; seed++) {
      set(ours, "seed", seed);
      errors[0] += error.evaluate(ours.fit(parts[0]).transform(parts[1]));
      errors[1] += error.evaluate(Training.mllib(ours).fit(parts[0]).transform(parts[1]));
    }
    assertThat(errors[0]).isCloseTo(errors[1], withinPercentage(2));
  }

  @ParameterizedTest
  @CsvSource({"auto, true, 1.0, 4", "log2, true, 0.4, 4", "1, false, 0.6, 1", "0.5, false, 1.0, 5"})
  void bagsAndSubsetsFollowTheirLaws(String strategy, boolean bootstrap, double rate, int perNode) {
    // Only the first of 10 features tells the label, so a root splits by it if it has drawn it.
    Dataset<Row> data =
        spark
            .range(0, 1000, 1, 2)
            .selectExpr(
                "concat(array(double(id % 2)), array_repeat(0d, 9)) AS features",
                "id % 2 AS label");
    List<Node> roots =
        Stream.of(
                new RandomForestClassifier()
                    .setNumTrees(400)
                    .setFeatureSubsetStrategy(strategy)
                    .setBootstrap(bootstrap)
                    .setSubsamplingRate(rate)
                    .fit(data)
                    .trees())
            .map(DecisionTreeModel::rootNode)
            .toList();
    assertThat(roots.stream().filter(InternalNode.class::isInstance).count() / 400.0)
        .isCloseTo(perNode / 10.0, within(0.07));
    double[] sizes =
        roots.stream().mapToDouble(root -> root.impurityStats().rawCount() - 1000 * rate).toArray();
    double variance = 1000 * rate * (bootstrap ? 1 : 1 - rate);
    assertThat(DoubleStream.of(sizes).average().orElseThrow())
        .isCloseTo(0, within(Math.sqrt(variance) / 5));
    assertThat(DoubleStream.of(sizes).map(size -> size * size).average().orElseThrow())
        .isCloseTo(variance, within(variance / 4));
  }

  @Test
  void sparseAndDenseRowsGiveOneForest() {
    Random random = new Random(5);
    double[][] x =
        Stream.generate(() -> random.doubles(40).map(u -> u < 0.9 ? 0 : u - 0.95).toArray())
            .limit(2000)
            .toArray(double[][]::new);
    Training rows =
        new Training(
            x,
            Stream.of(x).mapToDouble(row -> Arrays.stream(row, 0, 9).sum() > 0 ? 1 : 0).toArray(),
            Training.unlabelled(x).weights());
    RandomForestClassifier forest = new RandomForestClassifier().setNumTrees(5).setMaxDepth(9);
    var dense = forest.setRanks(1).fit(rows.frame(spark, Training.Storage.DENSE));
    assertThat(dense.totalNumNodes()).isGreaterThan(200);
    new TreeComparison(true)
        .check(
            forest.setRanks(3).setMaxMemoryInMB(0).fit(rows.frame(spark, Training.Storage.SPARSE)),
            dense);
  }

  @Test
  void aForestHasMllibsSummaryAndSavesAsMllibs(@TempDir Path folder) throws IOException {
    for (int classes = 2; classes <= 3; classes++) {
      Dataset<Row> data = awkward(new Random(6), 300, classes, List.of(1.0, 2.0));
      RandomForestClassifier forest =
          new RandomForestClassifier()
              .setNumTrees(2)
              .setFeatureSubsetStrategy("all")
              .setWeightCol("weight");
      RandomForestClassificationModel ours = forest.fit(data);
      RandomForestClassificationModel mllib = Training.mllib(forest).fit(data);
      assertThat(ours.summary()).hasSameClassAs(mllib.summary());
      assertThat(ours.summary().accuracy()).isEqualTo(mllib.summary().accuracy());
      assertThat(ours.featureImportances()).isEqualTo(mllib.featureImportances());
      assertThat(ours.trees()[1].getWeightCol()).isEqualTo("weight");
      ours.save(folder + "/" + classes);
      new TreeComparison(true)
          .check(RandomForestClassificationModel.load(folder + "/" + classes), mllib);
    }
  }

  static Stream<Arguments> badInput() {
    GBTRegressor validated = new GBTRegressor().setValidationIndicatorCol("held");
    return Stream.of(
        Arguments.of(
            new DecisionTreeClassifier(),
            "100 AS label",
            9,
            "'label' holds 100; expected less than 100"),
        Arguments.of(new RandomForestClassifier(), "0.5 AS label", 9, "'label' holds 0.5"),
        Arguments.of(new GBTClassifier(), "2 AS label", 9, "expected 0 or 1"),
        Arguments.of(new DecisionTreeRegressor(), "1e200 AS label", 9, "squares overflow"),
        Arguments.of(
            new DecisionTreeClassifier().setThresholds(new double[] {1, 1, 1}),
            "1 AS label",
            9,
            "thresholds has 3 values"),
        Arguments.of(new GBTRegressor().setMaxIter(0), "1 AS label", 9, "maxIter is 0"),
        Arguments.of(
            new GBTRegressor(),
            "1 AS label",
            8,
            "holds 8.0 at index 0, which its metadata makes categorical; expected 0 to 7"),
        Arguments.of(
            new GBTRegressor().setMaxBins(8),
            "1 AS label",
            9,
            "maxBins is 8, but the categorical feature 0 has 9 values"),
        Arguments.of(
            new GBTRegressor(),
            "1 AS label",
            10,
            "training rows is 9, but the categorical feature 0 has 10"),
        Arguments.of(validated, "1 AS label; 1 AS held", 9, "'held' is int; expected boolean"),
        Arguments.of(validated, "1 AS label; true AS held", 9, "'held' holds out every row"),
        Arguments.of(validated, "1 AS label; false AS held", 9, "'held' holds out no row"));
  }

  @ParameterizedTest(name = "{3}")
  @MethodSource("badInput")
  void badInputIsNamed(Estimator<?> estimator, String columns, int categories, String message) {
    Attribute[] attributes = {NominalAttribute.defaultAttr().withNumValues(categories)};
    Dataset<Row> data =
        spark
            .range(0, 9, 1, 2)
            .select(
                org.apache
                    .spark
                    .ml
                    .functions
                    .array_to_vector(functions.expr("array(double(id))"))
                    .as("features", new AttributeGroup("features", attributes).toMetadata()))
            .selectExpr(("features; " + columns).split("; "));
    assertThatThrownBy(() -> estimator.fit(data)).hasMessageContaining(message);
  }
}
