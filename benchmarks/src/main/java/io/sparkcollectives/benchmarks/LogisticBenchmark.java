package io.sparkcollectives.benchmarks;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.examples.input.Generated;
import io.sparkcollectives.examples.input.Samples;
import io.sparkcollectives.examples.jobs.Logistic;
import io.sparkcollectives.examples.jobs.Progress;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.classification.LogisticRegressionModel;
import org.apache.spark.ml.linalg.SQLDataTypes;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.stat.Summarizer;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** The examples' logistic regression on two executors. Inputs are cached beforehand. */
final class LogisticBenchmark {
  private static final int ROWS = 200_000;
  private static final int FEATURES = 1 << 21;
  private static final int MANY_FEATURES = 20_000_000;
  private static final int ITERATIONS = 30;
  private static final double PENALTY = 0.01;

  private final SparkSession spark;
  private final Samples samples;
  private final Dataset<Row> table;
  private final double[] deviations;
  private final List<String> iterations = new CopyOnWriteArrayList<>();
  private double mllibsLoss;

  private LogisticBenchmark(SparkSession spark) {
    this.spark = spark;
    this.samples = Generated.wide(spark, ROWS, FEATURES, 2);
    this.table =
        spark
            .createDataFrame(
                samples
                    .rows()
                    .map(
                        row ->
                            RowFactory.create(
                                row.label(),
                                Vectors.sparse(
                                    FEATURES, requireNonNull(row.indices()), row.values()))),
                new StructType()
                    .add("label", DataTypes.DoubleType)
                    .add("features", SQLDataTypes.VectorType()))
            .cache();
    this.deviations =
        table
            .select(Summarizer.std(table.col("features")))
            .first()
            .<org.apache.spark.ml.linalg.Vector>getAs(0)
            .toArray();
  }

  static void run(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(2, 4096)) {
      LogisticBenchmark both = new LogisticBenchmark(spark);
      double[] seconds = Timing.alternate(1, 3, both::mllib, both::ours);
      report.add(
          String.format(
              Locale.ROOT,
              "logistic regression, 2^21 features, to MLlib's loss of %.6f in %d iterations",
              both.mllibsLoss,
              both.iterations.size()),
          seconds[1],
          "MLlib, " + ITERATIONS + " iterations",
          seconds[0]);
      withManyFeatures(spark, report);
    }
  }

  private double mllib() {
    long started = System.nanoTime();
    LogisticRegressionModel model =
        new LogisticRegression().setRegParam(PENALTY).setMaxIter(ITERATIONS).fit(table);
    double seconds = (System.nanoTime() - started) / 1e9;
    double[] weights = Arrays.copyOf(model.coefficients().toArray(), FEATURES + 1);
    weights[FEATURES] = model.intercept();
    mllibsLoss = loss(weights);
    return seconds;
  }

  /** Until the driver has the model, as with MLlib. */
  private double ours() {
    iterations.clear();
    long started = System.nanoTime();
    List<Logistic.Block> blocks;
    try (Progress progress = new Progress(spark.sparkContext(), iterations::add)) {
      blocks =
          new Logistic(10 * ITERATIONS, PENALTY, mllibsLoss).fit(samples, 2, progress).collect();
    }
    double seconds = (System.nanoTime() - started) / 1e9;
    Timing.check(
        loss(blocks.stream().flatMapToDouble(block -> DoubleStream.of(block.weights())).toArray())
            <= mllibsLoss + 1e-12,
        "Our regression");
    return seconds;
  }

  /** From the definition, for the models of both sides. */
  private double loss(double[] weights) {
    double squares =
        IntStream.range(0, FEATURES)
            .mapToDouble(j -> Math.pow(weights[j] * deviations[j], 2))
            .sum();
    Broadcast<double[]> shared = new JavaSparkContext(spark.sparkContext()).broadcast(weights);
    double sum =
        samples
            .rows()
            .mapToDouble(
                row -> {
                  double[] w = shared.value();
                  double margin =
                      w[FEATURES]
                          + IntStream.range(0, row.values().length)
                              .mapToDouble(i -> row.values()[i] * w[row.index(i)])
                              .sum();
                  return Math.log1p(Math.exp(row.label() == 1 ? -margin : margin));
                })
            .sum();
    shared.destroy();
    return sum / ROWS + PENALTY / 2 * squares;
  }

  private static void withManyFeatures(SparkSession spark, Report report) throws Exception {
    Samples samples = Generated.wide(spark, ROWS, MANY_FEATURES, 2);
    List<String> lines = new CopyOnWriteArrayList<>();
    double seconds =
        Timing.seconds(
            () -> {
              try (Progress progress = new Progress(spark.sparkContext(), lines::add)) {
                double finite =
                    new Logistic(ITERATIONS, PENALTY, 0)
                        .fit(samples, 2, progress)
                        .mapToDouble(
                            block ->
                                DoubleStream.of(block.weights()).filter(Double::isFinite).count())
                        .sum();
                Timing.check(finite == MANY_FEATURES + 1, "Our regression");
              }
            });
    report.row(
        List.of("work", "ours", "the driver's heap", "last"),
        List.of(
            "logistic regression, 20 million features, one run",
            Report.time(seconds),
            Report.size(Runtime.getRuntime().maxMemory()),
            lines.get(lines.size() - 1)));
  }
}
