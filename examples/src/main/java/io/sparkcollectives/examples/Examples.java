package io.sparkcollectives.examples;

import com.google.errorprone.annotations.FormatMethod;
import io.sparkcollectives.examples.jobs.IterationPrinter;
import java.io.IOException;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import org.apache.commons.lang3.function.FailableConsumer;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;

/** The command line of the examples, and the Spark that they run on. */
@Command(
    name = "examples/run",
    description = {
      "Runs a job, by default digits. On a cluster of your own:",
      "  spark-submit [Spark's options] examples/target/examples.jar [COMMAND] ..."
    },
    subcommands = {
      EstimatorCommands.LogisticCommand.class,
      EstimatorCommands.KMeansCommand.class,
      EstimatorCommands.PcaCommand.class,
      CollectiveCommands.SplitCommand.class,
      CollectiveCommands.BloomCommand.class
    },
    usageHelpAutoWidth = true)
public final class Examples implements Callable<Integer> {
  @Option(
      names = "--master",
      scope = ScopeType.INHERIT,
      paramLabel = "URL",
      description =
          "Such as 'local-cluster[4,1,1024]' or spark://host:7077. By default spark-submit's, or else an embedded Spark.")
  @Nullable String master;

  @Option(names = "--verbose", scope = ScopeType.INHERIT, description = "Shows Spark's log.")
  boolean verbose;

  @Option(
      names = {"-h", "--help"},
      scope = ScopeType.INHERIT,
      usageHelp = true,
      description = "Shows this text.")
  boolean help;

  Examples() {}

  public static void main(String[] args) {
    int status = new CommandLine(new Examples()).execute(args);
    // In cluster mode, YARN takes even exit(0) for a failure.
    if (status != 0) {
      System.exit(status);
    }
  }

  @Override
  public Integer call() throws IOException {
    return digits();
  }

  @Command(
      description =
          "Trains a softmax classifier on handwritten digits, and scores them with a mixture of experts. Needs 4 slots.")
  int digits() throws IOException {
    return runOnSpark(Digits.RANKS, Digits::run);
  }

  @Command(description = "8 ranks each send their number to the next.")
  int ring() throws IOException {
    return runOnSpark(RingExchange.RANKS, RingExchange::run);
  }

  /** Returns the exit status. If Spark is embedded, it gets {@code slots} task slots. */
  int runOnSpark(int slots, FailableConsumer<SparkSession, IOException> job) throws IOException {
    SparkConf conf = configuration(slots);
    // Spark sets up logging at its first message, which would overwrite the levels below.
    conf.initializeLogIfNecessary(false, true);
    Configurator.setRootLevel(verbose ? Level.INFO : Level.OFF);
    Configurator.setLevel("io.sparkcollectives", verbose ? Level.INFO : Level.WARN);
    System.out.println("Starting Spark on " + conf.get("spark.master") + " ...");
    try (SparkSession spark = SparkSession.builder().config(conf).getOrCreate()) {
      IterationPrinter.install();
      job.accept(spark);
      return 0;
    } catch (Exception e) {
      if (verbose) {
        throw e;
      }
      System.err.println("Failed: " + cause(e));
      return 1;
    }
  }

  /** Returns the error's message without the stack trace that a gang's failure quotes. */
  private static String cause(Exception error) {
    String text = Objects.requireNonNullElse(error.getMessage(), error.toString());
    return text.lines()
        .takeWhile(line -> !line.startsWith("\tat "))
        .collect(Collectors.joining("\n"))
        .replaceFirst("(?s).*java.lang.IllegalArgumentException: ", "");
  }

  private SparkConf configuration(int slots) {
    SparkConf conf =
        new SparkConf()
            .setAppName("Spark Collectives example")
            .setIfMissing("spark.sql.shuffle.partitions", "4")
            // With isolation, Spark 4 hides the files of addFile from a DataFrame's tasks.
            .setIfMissing("spark.sql.artifact.isolation.enabled", "false");
    // spark-submit's own default, local[*], has too few slots on a small machine.
    String submitted = conf.get("spark.master", "local[*]");
    conf.setMaster(
        master != null
            ? master
            : submitted.equals("local[*]") ? "local[" + slots + "]" : submitted);
    if (conf.get("spark.master").startsWith("local")) {
      conf.setIfMissing("spark.driver.host", "localhost").setIfMissing("spark.ui.enabled", "false");
    }
    return conf.contains("spark.submit.deployMode")
        ? conf
        : conf.setJars(JavaSparkContext.jarOfClass(Examples.class));
  }

  @FormatMethod
  static void print(String format, Object... arguments) {
    System.out.println(String.format(Locale.ROOT, format, arguments));
  }
}
