package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.distributed.Collectives;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInstance;

/** What must hold on real executor JVMs, both with barrier stages and under dynamic allocation. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class OnExecutors
    implements CallsOnExecutors,
        LossesOnExecutors,
        RetriesOnExecutors,
        ErrorsOnExecutors,
        SlotsOnExecutors {

  SparkSession spark;

  abstract List<String> settings();

  @BeforeAll
  void start() {
    List<String> settings = new ArrayList<>(settings());
    settings.addAll(
        List.of(
            "spark.serializer=org.apache.spark.serializer.KryoSerializer",
            "spark.kryo.registrationRequired=true",
            "spark.driver.maxResultSize=12m",
            "spark.scheduler.mode=FAIR"));
    spark = Sparks.start(Sparks.TWO_EXECUTORS, settings);
    // Whichever test comes first, the cluster is still starting here.
    assertThat(
            Collectives.on(Sparks.numbers(spark, 9, 9)).<Integer>run((comm, items) -> comm.size()))
        .isEqualTo(4);
  }

  @AfterAll
  void stop() {
    spark.stop();
  }

  /** A test before may have killed an executor, and Spark may not have noticed yet. */
  @BeforeEach
  void awaitAllSlots() {
    spark.sparkContext().cancelAllJobs();
    Collectives.on(Sparks.numbers(spark, 4, 4)).ranks(4).run((comm, items) -> 0);
  }

  @Override
  public SparkSession spark() {
    return spark;
  }
}
