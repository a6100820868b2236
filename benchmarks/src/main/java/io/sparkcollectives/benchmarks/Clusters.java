package io.sparkcollectives.benchmarks;

import io.sparkcollectives.distributed.Collectives;
import java.util.ArrayList;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/** The Spark that a benchmark runs on: spark-submit's, or else executor JVMs on this machine. */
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
    Collectives.on(ranks(spark, executors * slotsEach))
        .ranks(executors * slotsEach)
        .run((comm, unused) -> 0);
    return spark;
  }

  /** The numbers of the ranks, each in its own partition. */
  static JavaRDD<Integer> ranks(SparkSession spark, int count) {
    return new JavaSparkContext(spark.sparkContext())
        .parallelize(new ArrayList<>(IntStream.range(0, count).boxed().toList()), count);
  }
}
