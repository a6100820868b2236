package io.sparkcollectives.benchmarks;

import io.sparkcollectives.distributed.Collectives;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** Starts the Spark of a benchmark: spark-submit's, or else executor JVMs on this machine. */
final class Clusters {
  private Clusters() {}

  static SparkSession start(int executors, int memoryMegabytes) {
    return start(executors, 1, memoryMegabytes);
  }

  static SparkSession start(int executors, int slotsEach, int memoryMegabytes) {
    SparkConf conf = new SparkConf().setAppName("Spark Collectives benchmark");
    if (!conf.contains("spark.master")) {
      conf.setMaster("local-cluster[" + executors + "," + slotsEach + "," + memoryMegabytes + "]")
          .set("spark.executor.memory", memoryMegabytes + "m")
          .set("spark.driver.host", "127.0.0.1")
          .set("spark.ui.enabled", "false")
          .setExecutorEnv("SPARK_LOCAL_IP", "127.0.0.1")
          .setJars(JavaSparkContext.jarOfClass(Clusters.class));
    }
    SparkSession spark = SparkSession.builder().config(conf).getOrCreate();
    // An empty gang waits until all executors have started.
    gang(spark, executors * slotsEach).run((comm, unused) -> 0);
    return spark;
  }

  static Collectives<Integer> gang(SparkSession spark, int ranks) {
    return Collectives.on(ranks(spark, ranks)).ranks(ranks);
  }

  /** The largest resident set that any executor's process has had so far, in bytes. */
  static long peakMemory(SparkSession spark, int executors) {
    return gang(spark, executors).run((comm, unused) -> comm.max(peakResidentBytes()));
  }

  private static long peakResidentBytes() throws IOException {
    String status = Files.readString(Path.of("/proc/self/status"));
    return 1024 * Long.parseLong(status.replaceAll("(?s).*VmHWM:\\s*(\\d+).*", "$1"));
  }

  /** The numbers from 0 to count - 1, each in its own partition. */
  static JavaRDD<Integer> ranks(SparkSession spark, int count) {
    return new JavaSparkContext(spark.sparkContext())
        .parallelize(new ArrayList<>(IntStream.range(0, count).boxed().toList()), count);
  }
}
