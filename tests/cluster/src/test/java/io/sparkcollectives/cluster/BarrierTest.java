package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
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

  @Test
  void aGangThatWaitsForAnotherLeavesTheFreeSlotToPlainJobs() throws Exception {
    WatchedGang watched = WatchedGang.of(3);
    Future<Long> first = Sparks.inBackground(() -> watched.on(spark).run(watched::work));
    watched.awaitStart();
    Future<Integer> second =
        Sparks.inBackground(() -> watched.on(spark).run((comm, items) -> comm.size()));
    assertThatThrownBy(() -> second.get(1, TimeUnit.SECONDS)).isInstanceOf(TimeoutException.class);
    assertThat(Sparks.numbers(spark, 5, 5).countAsync().get(30, TimeUnit.SECONDS)).isEqualTo(5);
    watched.release();
    assertThat(first.get()).isEqualTo(WatchedGang.expected());
    assertThat(second.get()).isEqualTo(3);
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
