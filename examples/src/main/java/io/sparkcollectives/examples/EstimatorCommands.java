package io.sparkcollectives.examples;

import static io.sparkcollectives.examples.Examples.print;

import io.sparkcollectives.examples.input.BadInputException;
import io.sparkcollectives.examples.input.Generated;
import io.sparkcollectives.examples.input.InputOptions.LabelType;
import io.sparkcollectives.examples.input.SampleSet;
import io.sparkcollectives.ml.KMeans;
import io.sparkcollectives.ml.LogisticRegression;
import io.sparkcollectives.ml.PCA;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.Function;
import org.apache.spark.ml.linalg.SparseVector;
import org.apache.spark.ml.linalg.Vector;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.stat.Summarizer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The commands that fit an estimator. Their outputs number features from 1, as LIBSVM does. */
final class EstimatorCommands {
  private EstimatorCommands() {}

  @Command(
      name = "logistic",
      description =
          "Logistic regression of two classes. Writes (feature, weight) for all weights but 0; feature 0 is the intercept.")
  static final class LogisticCommand extends JobCommand {
    @Option(names = "--iterations", paramLabel = "N", description = "The most iterations to run.")
    int iterations = 30;

    @Option(names = "--penalty", paramLabel = "X", description = "L2, as MLlib's regParam.")
    double penalty = 0.01;

    LogisticCommand() {
      super(LabelType.CLASS);
    }

    @Override
    void checkOptions() {
      check(iterations >= 1, "--iterations must be 1 or more");
      check(penalty >= 0, "--penalty must be 0 or more");
    }

    @Override
    SampleSet builtInInput(SparkSession spark) {
      return Generated.wide(spark, 20_000, 1 << 18, 4);
    }

    @Override
    void run(SparkSession spark, SampleSet samples, int ranks) {
      var estimator = new LogisticRegression().setMaxIter(iterations).setRegParam(penalty);
      var model = estimator.setTol(1e-12).setRanks(ranks).fit(samples.frame(spark));
      // A broadcast, because a wide model is too large to travel with every task.
      var weights =
          new JavaSparkContext(spark.sparkContext()).broadcast(model.coefficients().toSparse());
      double intercept = model.intercept();
      int count = weights.value().values().length + (intercept == 0 ? 0 : 1);
      print("%,d weights are not 0", count);
      writeTable(
          spark,
          "feature int, weight double",
          count,
          i -> weightRow(weights.value(), intercept, i.intValue()));
    }

    private static Row weightRow(SparseVector weights, double intercept, int i) {
      return i < weights.values().length
          ? RowFactory.create(weights.indices()[i] + 1, weights.values()[i])
          : RowFactory.create(0, intercept);
    }
  }

  @Command(
      name = "kmeans",
      description = "k-means. Writes the centres as (cluster, feature, value).")
  static final class KMeansCommand extends JobCommand {
    @Option(names = "--k", paramLabel = "N", description = "The number of clusters.")
    int k = 10;

    @Option(names = "--iterations", paramLabel = "N", description = "The most iterations to run.")
    int iterations = 50;

    @Option(names = "--seed", paramLabel = "N", description = "The seed of the first centres.")
    long seed = 1;

    KMeansCommand() {
      super(LabelType.UNUSED);
    }

    @Override
    void checkOptions() {
      check(k >= 2, "--k must be 2 or more");
      check(iterations >= 1, "--iterations must be 1 or more");
    }

    @Override
    void run(SparkSession spark, SampleSet samples, int ranks) {
      var estimator = new KMeans().setK(k).setMaxIter(iterations).setSeed(seed);
      var model = estimator.setTol(0).setRanks(ranks).fit(samples.frame(spark));
      Vector[] centres = model.clusterCenters();
      if (centres.length < k) {
        throw new BadInputException(
            "--k is %d, but the input has only %d different rows.", k, centres.length);
      }
      // Sorted by centre, the same clusters have the same numbers under any seed.
      Comparator<Integer> byCentre =
          Comparator.comparing(c -> centres[c].toArray(), Arrays::compare);
      List<Integer> order = IntStream.range(0, k).boxed().sorted(byCentre).toList();
      List<Long> sizes = order.stream().map(c -> model.summary().clusterSizes()[c]).toList();
      print("cost %.8g, sizes %s", model.summary().trainingCost(), sizes);
      double[] values =
          order.stream().flatMapToDouble(c -> Arrays.stream(centres[c].toArray())).toArray();
      String schema = "cluster int, feature int, value double";
      writeTable(spark, schema, values.length, matrixRow(values, samples.width()));
    }
  }

  @Command(name = "pca", description = "Principal components. Writes (component, feature, value).")
  static final class PcaCommand extends JobCommand {
    @Option(names = "--k", paramLabel = "N", description = "The components; by default up to 5.")
    @Nullable Integer k;

    PcaCommand() {
      super(LabelType.UNUSED);
    }

    @Override
    void checkOptions() {
      check(k == null || k >= 1, "--k must be 1 or more");
    }

    @Override
    void run(SparkSession spark, SampleSet samples, int ranks) {
      int count = k != null ? k : Math.max(1, Math.min(5, samples.width()));
      if (count > samples.width() || samples.count() < 2) {
        throw new BadInputException(
            "--k is %d for %d rows of %d features; expected 2 rows or more, and at least k features.",
            count, samples.count(), samples.width());
      }
      Dataset<Row> rows = samples.frame(spark);
      var model = new PCA().setInputCol("features").setK(count).setRanks(ranks).fit(rows);
      Vector variances = rows.select(Summarizer.variance(rows.col("features"))).first().getAs(0);
      double total = Vectors.norm(variances, 1);
      for (int c = 0; c < count; c++) {
        double share = model.explainedVariance().apply(c);
        double variance = total == 0 ? 0 : share * total;
        print("component %d: variance %.8g, %.2f%% of all", c + 1, variance, 100 * share);
      }
      double[] values = model.pc().values();
      String schema = "component int, feature int, value double";
      writeTable(spark, schema, values.length, matrixRow(values, samples.width()));
    }
  }

  /** Maps an index into a row-major matrix to (row, column, value), both numbered from 1. */
  private static Function<Long, Row> matrixRow(double[] values, int width) {
    return i ->
        RowFactory.create((int) (i / width) + 1, (int) (i % width) + 1, values[i.intValue()]);
  }
}
