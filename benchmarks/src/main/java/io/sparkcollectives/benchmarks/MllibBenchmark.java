package io.sparkcollectives.benchmarks;

import dev.ludovic.netlib.blas.BLAS;
import dev.ludovic.netlib.lapack.LAPACK;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.spark.ml.Pipeline;
import org.apache.spark.ml.PipelineStage;
import org.apache.spark.ml.classification.LinearSVC;
import org.apache.spark.ml.classification.LogisticRegression;
import org.apache.spark.ml.clustering.KMeans;
import org.apache.spark.ml.evaluation.BinaryClassificationEvaluator;
import org.apache.spark.ml.feature.HashingTF;
import org.apache.spark.ml.feature.PCA;
import org.apache.spark.ml.feature.Tokenizer;
import org.apache.spark.ml.linalg.Vectors;
import org.apache.spark.ml.regression.LinearRegression;
import org.apache.spark.ml.tuning.CrossValidator;
import org.apache.spark.ml.tuning.ParamGridBuilder;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/**
 * Times whole fits of the estimators beside MLlib's, with the same params, on two executors. The
 * environment variable FITS, a regular expression, picks the table's rows by name.
 */
final class MllibBenchmark {
  private static final int ROWS = 200_000;
  private static final int EARLY_TURNS = 2;
  private static final int MAX_TURNS = 5;

  /** One row of the table gets no further turn after this long. */
  private static final double ENOUGH_SECONDS = 60;

  /** MLlib is stopped once it has taken this many times as long as ours, and over a minute. */
  private static final double STOP_AT =
      Double.parseDouble(System.getenv().getOrDefault("STOP_AT", "20"));

  /** Fits our estimator or MLlib's, and gives the model's loss. */
  private interface Fit {
    double run(boolean ours, Dataset<Row> rows);
  }

  private final SparkSession spark;
  private final TrainingRows inputs;
  private final Report report;

  private MllibBenchmark(SparkSession spark, Report report) {
    this.spark = spark;
    this.inputs = new TrainingRows(spark);
    this.report = report;
  }

  static void withNativeBlas(Report report) throws Exception {
    String library = Peers.find().orElseThrow().file("torch/lib/libopenblas.so.0");
    List<String> options = new ArrayList<>();
    for (String part : List.of("blas", "lapack")) {
      System.setProperty("dev.ludovic.netlib." + part + ".nativeLibPath", library);
      options.add("-Ddev.ludovic.netlib." + part + ".nativeLibPath=" + library);
    }
    System.setProperty("spark.executor.extraJavaOptions", String.join(" ", options));
    System.setProperty("spark.executorEnv.OPENBLAS_NUM_THREADS", "1");
    run(report);
  }

  static void run(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(2, 6144)) {
      System.out.printf(
          "MLlib has %s on the executors, and %s on the driver.%n",
          Clusters.ranks(spark, 1)
              .map(unused -> BLAS.getInstance().getClass().getSimpleName())
              .first(),
          LAPACK.getInstance().getClass().getSimpleName());
      new MllibBenchmark(spark, report).compareAll();
    }
  }

  private void compareAll() throws Exception {
    compare("logistic, 1,000 x 10", () -> inputs.linear(1000, 10, 2), logistic(100), 1e-6);
    compare("linear, 1,000 x 10", () -> inputs.linear(1000, 10, 0), MllibBenchmark::linear, 1e-6);
    compare("SVC, 1,000 x 10", () -> inputs.linear(1000, 10, 2), MllibBenchmark::svc, 1e-3);
    compare("k-means, 1,000 x 10", () -> inputs.blobs(1000, 10, 4), kMeans(4), 0.02);
    compare("PCA, 1,000 x 10", () -> inputs.linear(1000, 10, 0), pca(3), 1e-6);
    compare(
        "logistic, 2^21 features, 200,000 sparse rows, 30 iterations",
        () -> inputs.sparse(ROWS, 1 << 21),
        logistic(30),
        1e-6);
    compare(
        "CrossValidator over Tokenizer, HashingTF and logistic, 20,000 texts",
        () -> inputs.texts(20_000, 50_000),
        MllibBenchmark::crossValidate,
        1e-3);
    compare(
        "multinomial logistic, 10 classes, 200,000 x 784",
        () -> inputs.linear(ROWS, 784, 10),
        logistic(100),
        1e-6);
    compare(
        "k-means, k = 256, 200,000 x 256", () -> inputs.blobs(ROWS, 256, 256), kMeans(256), 0.01);
    compare(
        "linear, 200,000 x 1,000",
        () -> inputs.linear(ROWS, 1000, 0),
        MllibBenchmark::linear,
        1e-6);
    compare("SVC, 200,000 x 1,000", () -> inputs.linear(ROWS, 1000, 2), MllibBenchmark::svc, 1e-3);
    // Last, because its SVD on the driver cannot be stopped.
    compare("PCA, k = 50, 20,000 x 4,096", () -> inputs.linear(20_000, 4096, 0), pca(50), 1e-6);
  }

  /** Times both fits. Our loss may exceed MLlib's by the relative {@code tolerance}. */
  private void compare(String work, Supplier<Dataset<Row>> input, Fit fit, double tolerance)
      throws Exception {
    if (!Pattern.compile(System.getenv().getOrDefault("FITS", "")).matcher(work).find()) {
      return;
    }
    Dataset<Row> rows = input.get();
    // Both sides warm up. MLlib may take minutes, so it gets only as long as ours took.
    timeMllib(() -> fit.run(false, rows), Timing.seconds(() -> fit.run(true, rows)));
    List<Double> ourTurns = new ArrayList<>();
    List<Double> theirTurns = new ArrayList<>();
    double[] losses = new double[2];
    boolean stopped = false;
    double spent = 0;
    // Ours takes extra turns first, because a stopped MLlib may go on computing on the driver.
    List<Double> earlyTurns = new ArrayList<>();
    while (earlyTurns.size() < EARLY_TURNS) {
      earlyTurns.add(Timing.seconds(() -> fit.run(true, rows)));
    }
    while (theirTurns.size() < MAX_TURNS && spent < ENOUGH_SECONDS) {
      double ours = Timing.seconds(() -> losses[0] = fit.run(true, rows));
      double limit = Math.max(ENOUGH_SECONDS, STOP_AT * ours);
      double theirs = timeMllib(() -> losses[1] = fit.run(false, rows), limit);
      ourTurns.add(ours);
      theirTurns.add(theirs);
      stopped = theirs >= limit;
      spent += ours + theirs;
      Timing.check(
          stopped || losses[0] <= losses[1] * (1 + tolerance),
          work + ", with " + Arrays.toString(losses) + ",");
    }
    ourTurns.addAll(earlyTurns);
    Samples ours = new Samples(ourTurns);
    Samples theirs = new Samples(theirTurns);
    report.row(
        "whole fit | ours | MLlib | ratio and range | turns",
        work,
        Report.time(ours.median()),
        (stopped ? "unfinished after " : "") + Report.time(theirs.median()),
        theirs.ratioTo(ours),
        ourTurns.size() + " and " + theirTurns.size());
    spark.catalog().clearCache();
  }

  /** Gives the seconds of MLlib's fit, or {@code limit} if it had to be stopped. */
  private double timeMllib(Timing.Timed fit, double limit) throws Exception {
    FutureTask<Double> seconds = new FutureTask<>(() -> Timing.seconds(fit));
    Thread thread = new Thread(seconds);
    thread.setDaemon(true);
    thread.start();
    thread.join(1 + (long) (1000 * limit));
    if (!thread.isAlive()) {
      return seconds.get();
    }
    // Cancels repeatedly: the fit may be between jobs, and a cancelled task finishes its block.
    for (int tries = 0; tries < 300 && (thread.isAlive() || hasRunningTasks()); tries++) {
      spark.sparkContext().cancelAllJobs();
      Thread.sleep(100);
    }
    return limit;
  }

  private boolean hasRunningTasks() {
    return Stream.of(spark.sparkContext().statusTracker().getExecutorInfos())
        .anyMatch(executor -> executor.numRunningTasks() > 0);
  }

  private static double last(double[] history) {
    return history[history.length - 1];
  }

  private static Fit logistic(int iterations) {
    return (ours, rows) -> {
      var estimator = logistic(ours).setMaxIter(iterations).setRegParam(0.01);
      return last(estimator.fit(rows).summary().objectiveHistory());
    };
  }

  private static LogisticRegression logistic(boolean ours) {
    return ours ? new io.sparkcollectives.ml.LogisticRegression() : new LogisticRegression();
  }

  private static double linear(boolean ours, Dataset<Row> rows) {
    var estimator = ours ? new io.sparkcollectives.ml.LinearRegression() : new LinearRegression();
    return estimator.setRegParam(0.01).fit(rows).summary().meanSquaredError();
  }

  private static double svc(boolean ours, Dataset<Row> rows) {
    var estimator = ours ? new io.sparkcollectives.ml.LinearSVC() : new LinearSVC();
    return last(estimator.setRegParam(0.01).fit(rows).summary().objectiveHistory());
  }

  /** MLlib's block solver is its faster one on these rows. */
  private static Fit kMeans(int k) {
    return (ours, rows) -> {
      var estimator = ours ? new io.sparkcollectives.ml.KMeans() : new KMeans();
      return estimator.setK(k).setSolver("block").fit(rows).summary().trainingCost();
    };
  }

  private static Fit pca(int k) {
    return (ours, rows) -> {
      var estimator = (ours ? new io.sparkcollectives.ml.PCA() : new PCA()).setInputCol("features");
      return 1 - Vectors.norm(estimator.setK(k).fit(rows).explainedVariance(), 1);
    };
  }

  private static double crossValidate(boolean ours, Dataset<Row> rows) {
    LogisticRegression logistic = logistic(ours);
    PipelineStage[] stages = {
      new Tokenizer().setInputCol("text").setOutputCol("words"),
      new HashingTF().setInputCol("words").setOutputCol("features"),
      logistic
    };
    double[] areas =
        new CrossValidator()
            .setEstimator(new Pipeline().setStages(stages))
            .setEstimatorParamMaps(
                new ParamGridBuilder()
                    .addGrid(logistic.regParam(), new double[] {0.001, 0.01, 0.1})
                    .addGrid(logistic.elasticNetParam(), new double[] {0, 0.1})
                    .build())
            .setEvaluator(new BinaryClassificationEvaluator())
            .setNumFolds(3)
            .fit(rows)
            .avgMetrics();
    return 1 - Arrays.stream(areas).max().orElseThrow();
  }

  /** Times fits that MLlib cannot do with a driver of this size. */
  static void wide(Report report) throws Exception {
    try (SparkSession spark = Clusters.start(2, 4096)) {
      TrainingRows inputs = new TrainingRows(spark);
      Dataset<Row> sparse = inputs.sparse(ROWS, 20_000_000);
      timeOurs(
          report,
          "logistic, 20 million features, 30 iterations",
          () -> logistic(30).run(true, sparse) < 0.1);
      spark.catalog().clearCache();
      Dataset<Row> dense = inputs.linear(2000, 20_000, 0);
      timeOurs(
          report, "PCA, k = 10, 2,000 x 20,000", () -> pca(10).run(true, dense) < 1 - 10 / 2000.0);
    }
  }

  private static void timeOurs(Report report, String work, BooleanSupplier fitsWell)
      throws Exception {
    double seconds = Timing.seconds(() -> Timing.check(fitsWell.getAsBoolean(), work));
    String heap = Report.size(Runtime.getRuntime().maxMemory());
    report.row("whole fit, one run | ours | the driver's heap", work, Report.time(seconds), heap);
  }
}
