package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.RDDBlockId;
import org.junit.jupiter.api.Test;

class BarrierTest extends OnExecutors {
  @Override
  List<String> settings() {
    return List.of();
  }

  /** Spark would check the slots again for every action, and retry that for ten minutes. */
  @Test
  void aFinishedResultOutlivesTheSlotsThatMadeIt() throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    watched.release();
    JavaRDD<Long> result = watched.lazily(watched.on(spark)).coalesce(1).cache();
    assertThat(result.count()).isEqualTo(4);
    String holder =
        SparkEnv.get()
            .blockManager()
            .master()
            .getLocationsAndStatus(new RDDBlockId(result.id(), 0), "")
            .map(found -> Scala.list(found, "locations", BlockManagerId.class).get(0).executorId())
            .get();
    String other =
        Scala.list(spark.sparkContext(), "getExecutorIds", String.class).stream()
            .filter(id -> !id.equals(holder))
            .findAny()
            .orElseThrow();
    spark.sparkContext().killExecutor(other);
    try {
      Sparks.await("the cluster shrinks", () -> Sparks.slots(spark) == 2);
      assertThat(result.collect()).hasSize(4).containsOnly(WatchedGang.expected());
      assertThatThrownBy(() -> watched.on(spark).option("startTimeout", "2s").run(watched::work))
          .hasMessageContainingAll("needs 4 ranks", "has 2 slots");
    } finally {
      spark.sparkContext().requestExecutors(2);
    }
  }
}
