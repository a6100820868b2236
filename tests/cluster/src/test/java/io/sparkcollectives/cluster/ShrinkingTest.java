package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Future;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.apache.spark.ExecutorAllocationClient;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.resource.ResourceProfileBuilder;
import org.apache.spark.resource.TaskResourceRequests;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoders;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;

/** Gangs on clusters that shrink, or whose slots follow from a resource profile. */
class ShrinkingTest {
  private static final String ONE_SLOT_EACH = "local-cluster[2,1,1024]";

  /** Leaves the cluster with the other executor alone. */
  private static void removeForGood(SparkSession spark, String executor) throws Exception {
    int before = Sparks.slots(spark);
    ExecutorAllocationClient cluster =
        (ExecutorAllocationClient) spark.sparkContext().schedulerBackend();
    spark
        .sparkContext()
        .requestTotalExecutors(1, 0, scala.collection.immutable.Map$.MODULE$.empty());
    for (long pid : Sparks.executorPids()) {
      List<String> arguments = Sparks.arguments(pid);
      if (arguments.get(arguments.indexOf("--executor-id") + 1).equals(executor)) {
        Sparks.signal("KILL", pid);
      }
    }
    Sparks.await(
        "the cluster shrinks",
        () -> Sparks.slots(spark) < before && !cluster.isExecutorActive(executor));
  }

  @Test
  void aGangWhoseSizeWeChoseGoesOnWithTheSlotsThatRemain() throws Exception {
    try (SparkSession spark = Sparks.start(Sparks.TWO_EXECUTORS, "spark.executor.cores=2")) {
      Collectives.on(Sparks.numbers(spark, 4, 4)).ranks(4).run((comm, items) -> 0);
      spark.conf().set("spark.collectives.startTimeout", "8s");
      JavaRDD<List<Long>> halfRead =
          Collectives.on(Sparks.numbers(spark, 100, 4))
              .mapPartitions(
                  (comm, items) -> {
                    long[] own = {0};
                    items.forEachRemaining(i -> own[0] += i);
                    return List.of(List.of(own[0], comm.sum(own[0]))).iterator();
                  });
      assertThat(halfRead.first()).containsExactly(300L, 4950L);
      Dataset<Row> unread =
          Mc2.groupedMatMul(Mc2Test.weights(spark, "5", "7"))
              .layout(Layout.BY_GROUP)
              .transform(Mc2Test.rows(spark, 7, "id % 3", "5"));

      // Its four ranks will share two tasks, and each must encode its rows by itself.
      JavaRDD<Long> encoded =
          Collectives.on(spark.range(0, 200_000, 1, 4))
              .mapPartitions((comm, ids) -> ids, Encoders.LONG())
              .javaRDD();

      WatchedGang watched = WatchedGang.of(4);
      Future<List<Long>> eager =
          Sparks.inBackground(
              () ->
                  Collectives.on(Sparks.numbers(spark, 100, 4))
                      .run(
                          (comm, items) -> List.of(watched.work(comm, items), (long) comm.size())));
      watched.awaitStart();
      removeForGood(spark, "0");
      watched.release();

      assertThat(eager.get()).containsExactly(WatchedGang.expected(), 2L);
      assertThat(halfRead.collect())
          .containsExactly(
              List.of(300L, 4950L),
              List.of(925L, 4950L),
              List.of(1550L, 4950L),
              List.of(2175L, 4950L));
      spark.conf().unset("spark.collectives.startTimeout");
      Mc2Test.assertProducts(unread, false, g -> 7);
      assertThat(encoded.collect()).isEqualTo(LongStream.range(0, 200_000).boxed().toList());
      assertThat(Sparks.slots(spark)).isEqualTo(2);
    }
  }

  @Test
  void noCallRaisesTheApplicationsShareOfTheSlots() {
    try (SparkSession spark = Sparks.start("local[5]", "spark.collectives.maxSlotShare=0.5")) {
      Collectives<Integer> gang = Collectives.on(Sparks.numbers(spark, 100, 8));
      assertThat(
              Stream.of("1", "0.5", "0.01")
                  .map(
                      share ->
                          gang.option("maxSlotShare", share)
                              .<Integer>run((comm, items) -> comm.size())))
          .containsExactly(2, 2, 1);
      assertThatThrownBy(() -> gang.ranks(3).run((comm, items) -> 0))
          .hasMessageContainingAll("3 ranks", "maxSlotShare (0.5) allows it 2");
    }
  }

  @Test
  void ranksFollowTheInputsResourceProfile() {
    try (SparkSession spark = Sparks.start(Sparks.TWO_EXECUTORS, "spark.executor.cores=2")) {
      ResourceProfile twoCpus =
          new ResourceProfileBuilder().require(new TaskResourceRequests().cpus(2)).build();
      for (int partitions : new int[] {2, 4, 7}) {
        JavaRDD<Integer> input = Sparks.numbers(spark, 100, partitions).withResources(twoCpus);
        assertThat(
                Collectives.on(input)
                    .option("startTimeout", "40s")
                    .<List<Integer>>run(
                        (comm, items) -> comm.allGatherObjects(TaskContext.get().cpus())))
            .containsExactly(2, 2);
      }
      JavaRDD<Integer> input = Sparks.numbers(spark, 100, 3).withResources(twoCpus);
      assertThatThrownBy(() -> Collectives.on(input).ranks(3).run((comm, items) -> 0))
          .hasMessageContaining("at most 2 slots");
    }
  }

  @Test
  void idleExecutorsGoAfterAnEagerCall() throws Exception {
    try (SparkSession spark =
        Sparks.start(
            ONE_SLOT_EACH,
            "spark.dynamicAllocation.enabled=true",
            "spark.dynamicAllocation.shuffleTracking.enabled=true",
            "spark.dynamicAllocation.executorIdleTimeout=3s",
            "spark.executor.cores=1")) {

      assertThat(
              Collectives.on(Sparks.numbers(spark, 100, 5))
                  .ranks(2)
                  .<Long>run(
                      (comm, items) ->
                          comm.sum(StreamSupport.stream(items.spliterator(), false).count())))
          .isEqualTo(100);
      Sparks.await("the executors go", Duration.ofSeconds(40), () -> Sparks.slots(spark) == 0);
    }
  }
}
