package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Future;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.HashPartitioner;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;

/** Lost executors, tasks and shuffle files; see {@link OnExecutors}. */
interface LossesOnExecutors {
  SparkSession spark();

  private static List<Long> whole() {
    return Collections.nCopies(4, WatchedGang.expected());
  }

  @Test
  default void aKilledExecutorIsNoticedAndTheGangRunsAgain() throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    Future<List<Long>> job = watched.lazily(watched.on(spark())).collectAsync();
    watched.awaitStart();
    Sparks.signal("KILL", watched.pid(1));
    assertThat(watched.awaitFailure(watched.peerOf(1), Sparks.FIVE_SECONDS)).contains("was lost");
    watched.release();
    assertThat(job.get()).isEqualTo(whole());
    assertThat(watched.starts()).isEqualTo(8);
  }

  /** After a loss of output, Spark launches only the ranks whose output is missing. */
  @Test
  default void lostOutputIsMadeAgainByTheWholeGang() throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    watched.release();
    JavaRDD<Long> result = watched.lazily(watched.on(spark()));
    assertThat(result.collect()).isEqualTo(whole());
    Sparks.signal("KILL", watched.pid(2));
    Sparks.await("Spark notices", () -> Sparks.slots(spark()) < 4);
    assertThat(result.collect()).isEqualTo(whole());
  }

  @Test
  default void lostInputIsMadeAgain() throws Exception {
    JavaRDD<Integer> shuffled =
        Sparks.numbers(spark(), 100, 3).keyBy(i -> i).partitionBy(new HashPartitioner(4)).values();
    assertThat(shuffled.count()).isEqualTo(100);
    WatchedGang watched = WatchedGang.of(4);
    watched.release();
    Collectives.on(Sparks.numbers(spark(), 4, 4)).run((comm, items) -> deleteShuffleFiles(comm));
    assertThat(watched.lazily(Collectives.on(shuffled)).collect()).isEqualTo(whole());
  }

  private static int deleteShuffleFiles(Communicator comm) throws IOException {
    if (comm.rank() == 0) {
      Disturbances.deleteShuffleFiles();
    }
    comm.barrier();
    return 0;
  }

  @Test
  default void aFrozenExecutorIsNamedAndReplaced() throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    Future<List<Long>> job =
        watched.lazily(watched.on(spark()).option("heartbeatTimeout", "4s")).collectAsync();
    watched.awaitStart();
    Sparks.signal("STOP", watched.pid(3));
    String told = watched.awaitFailure(watched.peerOf(3), Duration.ofMillis(4500));
    Matcher silent =
        Pattern.compile("rank (\\d) \\((127.0.0.1|localhost)\\) was lost: it has been silent")
            .matcher(told);
    assertThat(silent.find()).as(told).isTrue();
    assertThat(watched.pid(Integer.parseInt(silent.group(1)))).isEqualTo(watched.pid(3));
    watched.release();
    assertThat(job.get()).isEqualTo(whole());
  }

  @Test
  default void aTaskThatSparkKillsDoesNotRunAlone() throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    Future<List<Long>> job =
        watched
            .on(spark())
            .mapPartitions(
                (comm, items) -> {
                  watched.write(
                      "task-" + comm.rank(), String.valueOf(TaskContext.get().taskAttemptId()));
                  return List.of(watched.work(comm, () -> items)).iterator();
                })
            .collectAsync();
    watched.awaitStart();
    spark()
        .sparkContext()
        .killTaskAttempt(
            Long.parseLong(Files.readString(Path.of(watched.folder(), "task-2"))), true, "test");
    watched.awaitFailure(0, Sparks.FIVE_SECONDS);
    watched.release();
    assertThat(job.get()).isEqualTo(whole());
  }

  @Test
  default void whatSparksKillInterruptsIsNotTakenForTheUsersError() throws Exception {
    WatchedGang watched = WatchedGang.of(2);
    ReduceOp stuckOnce =
        ReduceOp.of(
            "stuck once",
            true,
            (left, right) -> {
              if (TaskContext.get().stageAttemptNumber() == 0) {
                watched.write("task", String.valueOf(TaskContext.get().taskAttemptId()));
                Thread.sleep(600_000);
              }
            });
    Future<List<Integer>> job =
        watched
            .on(spark())
            .mapPartitions(
                (comm, items) -> {
                  comm.reduce(Tensor.of(new int[1]), stuckOnce, 0);
                  return List.of(comm.rank()).iterator();
                })
            .collectAsync();
    Sparks.await("the reducer runs", () -> watched.has("task"));
    spark()
        .sparkContext()
        .killTaskAttempt(
            Long.parseLong(Files.readString(Path.of(watched.folder(), "task"))), true, "test");
    assertThat(job.get()).containsExactly(0, 1);
  }
}
