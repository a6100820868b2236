package io.sparkcollectives.cluster;

import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;

/** For tests that need only a session with three slots. */
abstract class OnLocalSpark {
  static SparkSession spark;

  @BeforeAll
  static void start() {
    spark = Sparks.start("local[3]");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }
}
