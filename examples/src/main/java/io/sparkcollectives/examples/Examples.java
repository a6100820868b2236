package io.sparkcollectives.examples;

import io.sparkcollectives.CollectiveException;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import org.apache.logging.log4j.Level;
import org.apache.logging.log4j.core.config.Configurator;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkException;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/** The command line of the examples. */
public final class Examples {
  private static final String USAGE =
      """
      Usage: examples/run [digits | ring] [--master URL] [--verbose]
             spark-submit [Spark's options] examples/target/examples.jar [digits | ring] [--verbose]

        digits        The default. On 4 ranks, trains a softmax classifier on handwritten digits with
                      one allReduce per iteration, then scores them with a mixture-of-experts model
                      through the fused operators.
        ring          8 ranks each send their number to the next.
        --master URL  Where to run, such as 'local-cluster[4,1,1024]' or spark://host:7077. It needs a
                      slot for each rank. By default spark-submit's, or else an embedded Spark.
                      examples/run brings Spark 3.5; for a cluster of another version use spark-submit.
        --verbose     Shows Spark's log.
        --help        Shows this text.
      """;

  private Examples() {}

  public static void main(String[] args) throws IOException {
    boolean ring = false;
    boolean verbose = false;
    String master = null;
    for (Iterator<String> rest = List.of(args).iterator(); rest.hasNext(); ) {
      String argument = rest.next();
      switch (argument) {
        case "digits", "ring" -> ring = argument.equals("ring");
        case "--verbose" -> verbose = true;
        case "--master" -> master = rest.hasNext() ? rest.next() : refuse("--master needs a URL.");
        case "--help", "-h" -> {
          System.out.print(USAGE);
          return;
        }
        default ->
            master =
                argument.startsWith("--master=")
                    ? argument.substring("--master=".length())
                    : refuse("Unknown argument '" + argument + "'.");
      }
    }
    Configurator.setRootLevel(verbose ? Level.INFO : Level.OFF);
    Configurator.setLevel("io.sparkcollectives", verbose ? Level.INFO : Level.WARN);
    if (!run(ring, configuration(master, ring ? Ring.RANKS : Digits.RANKS), verbose)) {
      System.exit(1);
    }
  }

  private static String refuse(String reason) {
    System.err.print(reason + "\n\n" + USAGE);
    System.exit(2);
    return reason;
  }

  private static SparkConf configuration(@Nullable String master, int ranks) {
    SparkConf conf =
        new SparkConf()
            .setAppName("Spark Collectives example")
            .setIfMissing("spark.sql.shuffle.partitions", "4");
    // spark-submit's own default, local[*], has too few slots on a small machine.
    String submitted = conf.get("spark.master", "local[*]");
    conf.setMaster(
        master != null
            ? master
            : submitted.equals("local[*]") ? "local[" + ranks + "]" : submitted);
    if (conf.get("spark.master").startsWith("local")) {
      conf.setIfMissing("spark.driver.host", "localhost").setIfMissing("spark.ui.enabled", "false");
    }
    return conf.contains("spark.submit.deployMode")
        ? conf
        : conf.setJars(JavaSparkContext.jarOfClass(Examples.class));
  }

  private static boolean run(boolean ring, SparkConf conf, boolean verbose) throws IOException {
    System.out.println("Starting Spark on " + conf.get("spark.master") + " ...");
    try (SparkSession spark = SparkSession.builder().config(conf).getOrCreate()) {
      if (ring) {
        Ring.run(spark);
      } else {
        Digits.run(spark);
      }
      return true;
    } catch (Exception e) {
      if (verbose || !(e instanceof CollectiveException || e instanceof SparkException)) {
        throw e;
      }
      System.err.println("Failed: " + e.getMessage());
      return false;
    }
  }
}
