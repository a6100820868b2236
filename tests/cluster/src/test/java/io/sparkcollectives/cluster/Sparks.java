package io.sparkcollectives.cluster;

import io.sparkcollectives.Tensor;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Starts the SparkSessions that tests need, with the built jars sent as {@code --jars} would. */
final class Sparks {
  static final Path ROOT = Path.of(System.getProperty("root", "."));

  /** Two executor JVMs with two slots each. */
  static final String TWO_EXECUTORS = "local-cluster[2,2,1024]";

  static final List<String> DYNAMIC =
      List.of(
          "spark.dynamicAllocation.enabled=true",
          "spark.dynamicAllocation.shuffleTracking.enabled=true",
          "spark.executor.cores=2");

  static final Duration FIVE_SECONDS = Duration.ofSeconds(5);

  /** With these options executors start, and restart, in half the time. */
  static final String QUICK_JVM =
      System.getProperty("executor.options", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");

  private Sparks() {}

  static SparkSession start(String master, String... settings) {
    return start(master, List.of(settings));
  }

  static SparkSession start(String master, List<String> settings) {
    SparkConf conf =
        new SparkConf()
            .setMaster(master)
            .setAppName("test")
            .set("spark.ui.enabled", "false")
            .set("spark.sql.shuffle.partitions", "3")
            .set("spark.deploy.maxExecutorRetries", "-1")
            .set("spark.executor.extraJavaOptions", QUICK_JVM)
            .set("spark.executor.extraClassPath", ROOT.resolve("tests/cluster/target/lib") + "/*");
    if (!master.startsWith("local[")) {
      conf.setIfMissing("spark.jars", jarOf(Tensor.class) + "," + jarOf(Sparks.class));
    }
    settings.forEach(
        setting ->
            conf.set(
                setting.substring(0, setting.indexOf('=')),
                setting.substring(setting.indexOf('=') + 1)));
    return SparkSession.builder().config(conf).getOrCreate();
  }

  static String jarOf(Class<?> type) {
    return JavaSparkContext.jarOfClass(type)[0];
  }

  static JavaRDD<Integer> numbers(SparkSession spark, int count, int partitions) {
    return new JavaSparkContext(spark.sparkContext())
        .parallelize(new ArrayList<>(IntStream.range(0, count).boxed().toList()), partitions);
  }

  static int slots(SparkSession spark) {
    return spark
        .sparkContext()
        .maxNumConcurrentTasks(
            spark.sparkContext().resourceProfileManager().defaultResourceProfile());
  }

  /** The executor JVMs that this process has started. */
  static List<Long> executorPids() {
    return ProcessHandle.current().children().map(ProcessHandle::pid).sorted().toList();
  }

  static List<String> arguments(long pid) throws IOException {
    return List.of(Files.readString(Path.of("/proc/" + pid + "/cmdline")).split("\0"));
  }

  static void signal(String name, long pid) throws IOException, InterruptedException {
    new ProcessBuilder("sh", "-c", "kill -" + name + " " + pid).start().waitFor();
  }

  static void await(String what, Duration limit, Callable<Boolean> condition) throws Exception {
    long started = System.nanoTime();
    while (!condition.call()) {
      if (System.nanoTime() - started > limit.toNanos()) {
        throw new AssertionError("Not within " + limit + ": " + what);
      }
      Thread.sleep(20);
    }
  }

  static void await(String what, Callable<Boolean> condition) throws Exception {
    await(what, Duration.ofMinutes(2), condition);
  }

  static <T> Future<T> inBackground(Callable<T> job) {
    FutureTask<T> task = new FutureTask<>(job);
    Thread thread = new Thread(task);
    thread.setDaemon(true);
    thread.start();
    return task;
  }

  /** Runs a command to its end and gives its output, or fails with it. */
  static String run(List<String> command) throws IOException, InterruptedException {
    Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
    String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    if (process.waitFor() != 0) {
      throw new AssertionError(command + " failed:\n" + output);
    }
    return output;
  }

  static List<Double> values(Row row, String column) {
    return row.<Number>getList(row.fieldIndex(column)).stream().map(Number::doubleValue).toList();
  }
}
