package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.LongStream;
import org.apache.spark.ExecutorAllocationClient;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.function.FilterFunction;
import org.apache.spark.scheduler.ExecutorDecommissionInfo;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.junit.jupiter.api.Test;
import scala.Option;

/** What runs again, and how often; see {@link OnExecutors}. */
interface RetriesOnExecutors {
  SparkSession spark();

  private static JavaRDD<Integer> failingOnce(SparkSession spark, Disturbances.Once once) {
    return Sparks.numbers(spark, 100, 4)
        .map(
            i -> {
              if (i == 60 && once.take()) {
                throw new IOException("a passing error");
              }
              return i;
            });
  }

  @Test
  default void anErrorOfTheInputIsRetried() throws IOException {
    Disturbances.Once once = Disturbances.Once.create();
    assertThat(
            Collectives.on(failingOnce(spark(), once))
                .ranks(4)
                .aggregate(1, (sum, i) -> sum[0] += i, ReduceOp.SUM))
        .containsExactly(4950);
    assertThat(once.wasTaken()).isTrue();
  }

  @Test
  default void evenIfTheFunctionCatchesIt() throws IOException {
    JavaRDD<Long> sums =
        Collectives.on(failingOnce(spark(), Disturbances.Once.create()))
            .ranks(4)
            .mapPartitions(
                (comm, items) -> {
                  long[] sum = {0};
                  try {
                    items.forEachRemaining(i -> sum[0] += i);
                  } catch (Exception e) {
                    sum[0] = -1;
                  }
                  return List.of(sum[0]).iterator();
                });
    assertThat(sums.collect()).containsExactly(300L, 925L, 1550L, 2175L);
  }

  @Test
  default void soIsOneOfAnOperatorsRows() throws IOException {
    Disturbances.Once once = Disturbances.Once.create();
    Dataset<Row> rows =
        Mc2Test.rows(spark(), 4, "id % 3", "5")
            .filter(
                (FilterFunction<Row>)
                    row -> {
                      if (row.getLong(0) == 40 && once.take()) {
                        throw new IOException("a passing error");
                      }
                      return true;
                    });
    Mc2Test.assertProducts(
        Mc2.groupedMatMul(Mc2Test.weights(spark(), "5", "7")).ranks(4).transform(rows),
        false,
        g -> 7);
    assertThat(once.wasTaken()).isTrue();
  }

  @Test
  default void anErrorOfTheInputThatStaysEndsTheJob() throws IOException {
    WatchedGang notes = WatchedGang.of(4);
    JavaRDD<Integer> broken =
        Sparks.numbers(spark(), 4, 4)
            .map(
                i -> {
                  if (i == 2) {
                    notes.write("started-" + UUID.randomUUID(), "");
                    throw new IOException("a lasting error");
                  }
                  return i;
                });
    assertThatThrownBy(
            () -> Collectives.on(broken).ranks(4).run((comm, items) -> items.iterator().next()))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("The gang failed 4 times", "a lasting error")
        .hasCauseInstanceOf(IOException.class);
    assertThat(notes.starts()).isEqualTo(4);
  }

  @Test
  default void eachActionOnALazyResultHasItsOwnAttempts() throws IOException {
    WatchedGang notes = WatchedGang.of(2);
    JavaRDD<Integer> mendedLater =
        Sparks.numbers(spark(), 2, 2)
            .map(
                i -> {
                  if (i == 1 && notes.starts() < 6) {
                    notes.write("started-" + UUID.randomUUID(), "");
                    throw new IOException("not yet");
                  }
                  return i;
                });
    JavaRDD<Integer> result = Collectives.on(mendedLater).mapPartitions((comm, items) -> items);
    assertThatThrownBy(result::collect)
        .hasMessageContainingAll("The gang failed 4 times", "not yet");
    assertThat(result.collect()).containsExactly(0, 1);
    assertThat(notes.starts()).isEqualTo(6);
  }

  /** The coordinator sees this failure only as a cancellation. */
  @Test
  default void restartsThatSparkCausesCountToo() throws Exception {
    WatchedGang watched = WatchedGang.of(2);
    Future<List<Integer>> job =
        watched
            .on(spark())
            .<Integer>mapPartitions(
                (comm, items) -> {
                  TaskContext task = TaskContext.get();
                  if (comm.rank() == 0) {
                    watched.write(
                        "started-" + task.stageAttemptNumber(), "" + task.taskAttemptId());
                  }
                  Thread.sleep(600_000);
                  return items;
                })
            .collectAsync();
    for (int attempt = 0; attempt < 4; attempt++) {
      String note = "started-" + attempt;
      Sparks.await(note, () -> watched.has(note));
      long task = Long.parseLong(Files.readString(Path.of(watched.folder(), note)));
      spark().sparkContext().killTaskAttempt(task, true, "preempted");
    }
    assertThatThrownBy(() -> job.get(1, TimeUnit.MINUTES))
        .cause()
        .hasMessageContainingAll("The gang failed 4 times", "preempted");
    assertThat(watched.starts()).isEqualTo(4);
  }

  @Test
  default void theLastErrorQuotesWhyTheExecutorWent() throws IOException {
    WatchedGang watched = WatchedGang.of(1);
    assertThatThrownBy(
            () ->
                watched
                    .on(spark())
                    .run(
                        (comm, items) -> {
                          watched.write("started-" + UUID.randomUUID(), "");
                          Runtime.getRuntime().halt(77);
                          return 0;
                        }))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("The gang failed 4 times", "ExecutorLostFailure", "Reason: ");
    assertThat(watched.starts()).isEqualTo(4);
  }

  @Test
  default void runCountsEachShuffledRowOnceAfterALoss() throws IOException {
    Disturbances.Once once = Disturbances.Once.create();
    Dataset<Row> rows =
        Disturbances.reordered(spark().range(20_000).repartition(5, functions.col("id")).toDF());
    long[] seen =
        Collectives.on(rows)
            .ranks(4)
            .run(
                (comm, items) -> {
                  long[] times = new long[20_000];
                  items.forEach(row -> times[(int) row.getLong(0)]++);
                  comm.allReduce(Tensor.of(times), ReduceOp.SUM);
                  if (comm.rank() == 1 && once.take()) {
                    Runtime.getRuntime().halt(1);
                  }
                  return times;
                });
    assertThat(LongStream.of(seen).filter(times -> times != 1).count()).as("wrong rows").isZero();
    assertThat(once.wasTaken()).isTrue();
  }

  /** A decommissioned executor's block manager refuses new blocks. */
  @Test
  default void aDecommissionedExecutorLeadsToARerun() throws Exception {
    WatchedGang watched = WatchedGang.of(2);
    Future<Long> job =
        Sparks.inBackground(
            () ->
                watched
                    .on(spark())
                    .run(
                        (comm, items) -> {
                          if (comm.rank() == 0 && !watched.has("released")) {
                            watched.write("executor", SparkEnv.get().executorId());
                            Sparks.await("it is decommissioned", () -> watched.has("released"));
                            SparkEnv.get().blockManager().decommissionSelf();
                          }
                          return watched.work(comm, items);
                        }));
    Sparks.await("rank 0 runs", () -> watched.has("executor"));
    String executor = Files.readString(Path.of(watched.folder(), "executor"));
    ExecutorAllocationClient cluster =
        (ExecutorAllocationClient) spark().sparkContext().schedulerBackend();
    cluster.decommissionExecutor(
        executor, new ExecutorDecommissionInfo("test", Option.empty()), false, true);
    watched.release();
    try {
      assertThat(job.get()).isEqualTo(WatchedGang.expected());
    } finally {
      for (long pid : Sparks.executorPids()) {
        List<String> arguments = Sparks.arguments(pid);
        if (arguments.get(arguments.indexOf("--executor-id") + 1).equals(executor)) {
          Sparks.signal("KILL", pid);
        }
      }
    }
  }

  @Test
  default void aGangWaitsForTheRestOfItsQuery() {
    Dataset<Row> slow =
        spark()
            .range(0, 4, 1, 4)
            .filter(
                (FilterFunction<Long>)
                    id -> {
                      Thread.sleep(id == 0 ? 7000 : 0);
                      return true;
                    })
            .toDF("key");
    Dataset<Row> sums =
        Collectives.on(spark().range(0, 10, 1, 3).selectExpr("array(id) AS v"))
            .ranks(4)
            .option("startTimeout", "3s")
            .allReduce("v", ReduceOp.SUM);
    assertThat(slow.hint("merge").join(sums, functions.expr("key = rank")).collectAsList())
        .hasSize(4)
        .allSatisfy(row -> assertThat(Sparks.values(row, "value")).containsExactly(45.0));
  }
}
