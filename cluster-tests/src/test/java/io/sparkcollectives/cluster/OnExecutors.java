package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.internal.gang.Scala;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkEnv;
import org.apache.spark.SparkException;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What must hold on real executor JVMs, both with barrier stages and under dynamic allocation. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class OnExecutors {
  private static final Duration FIVE_SECONDS = Duration.ofSeconds(5);
  private static final List<Long> WHOLE = Collections.nCopies(4, WatchedGang.expected());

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

  @Test
  void ranksRunInDifferentJvms() {
    Tensor pids =
        Collectives.on(Sparks.numbers(spark, 4, 4))
            .run(
                (comm, items) ->
                    comm.allGather(Tensor.of(new long[] {ProcessHandle.current().pid()})));
    assertThat(Arrays.stream(pids.toLongArray()).distinct())
        .hasSize(2)
        .doesNotContain(ProcessHandle.current().pid());
  }

  record Unregistered(List<Integer> ranks) {}

  @Test
  void objectsNeedNoKryoRegistration() {
    Unregistered merged =
        Collectives.on(Sparks.numbers(spark, 4, 4))
            .run(
                (comm, items) ->
                    comm.allReduceObject(
                        new Unregistered(List.of(comm.rank())),
                        (a, b) ->
                            new Unregistered(
                                Stream.concat(a.ranks().stream(), b.ranks().stream()).toList())));
    assertThat(merged.ranks()).containsExactly(0, 1, 2, 3);
  }

  /** The partial results are 128 MB, and the driver accepts 12. */
  @Test
  void onlyTheResultReachesTheDriver() {
    double[] total =
        Collectives.on(Sparks.numbers(spark, 16, 16))
            .aggregate(
                1_000_000,
                (acc, i) -> Arrays.setAll(acc, j -> acc[j] + Math.sqrt(j) + i),
                ReduceOp.SUM);
    assertThat(total).hasSize(1_000_000);
    assertThat(total[810_000]).isEqualTo(16 * 900 + 120);
  }

  @Test
  void dataFramesAndFusedOperators() {
    Dataset<Row> rows = Mc2Test.rows(spark, 3, "id % 3", "5");
    Dataset<Row> weights = Mc2Test.weights(spark, "5", "7");
    assertThat(
            Collectives.on(rows.selectExpr("array(id) AS v"))
                .reduceScatter("v", ReduceOp.SUM)
                .first()
                .getList(2))
        .containsExactly(1770L);
    Mc2Test.assertProducts(Mc2.groupedMatMul(weights).ranks(4).transform(rows), false, g -> 7);
    Mc2Test.assertProducts(
        Mc2.batchMatMulReduceScatterAllToAll(weights)
            .mesh(2, 2)
            .elementType(ElementType.FLOAT32)
            .transform(rows),
        false,
        g -> 7);
  }

  @Test
  void aKilledExecutorIsNoticedAndTheGangRunsAgain() throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    Future<List<Long>> job = watched.lazily(watched.on(spark)).collectAsync();
    watched.awaitStart();
    Sparks.signal("KILL", watched.pid(1));
    assertThat(watched.awaitFailure(watched.peerOf(1), FIVE_SECONDS)).contains("was lost");
    watched.release();
    assertThat(job.get()).isEqualTo(WHOLE);
    assertThat(watched.starts()).isEqualTo(8);
  }

  /** Spark then launches only the ranks whose output is missing. */
  @Test
  @Tag("long")
  void lostOutputIsMadeAgainByTheWholeGang() throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    watched.release();
    JavaRDD<Long> result = watched.lazily(watched.on(spark));
    assertThat(result.collect()).isEqualTo(WHOLE);
    Sparks.signal("KILL", watched.pid(2));
    Sparks.await("Spark notices", () -> Sparks.slots(spark) < 4);
    assertThat(result.collect()).isEqualTo(WHOLE);
  }

  @Test
  void lostInputIsMadeAgain() throws Exception {
    JavaRDD<Integer> shuffled =
        Sparks.numbers(spark, 100, 3).keyBy(i -> i).partitionBy(new HashPartitioner(4)).values();
    assertThat(shuffled.count()).isEqualTo(100);
    WatchedGang watched = WatchedGang.of(4);
    watched.release();
    Collectives.on(Sparks.numbers(spark, 4, 4)).run((comm, items) -> deleteShuffleFiles(comm));
    assertThat(watched.lazily(Collectives.on(shuffled)).collect()).isEqualTo(WHOLE);
  }

  /** Those of this executor, behind Spark's back. */
  private static int deleteShuffleFiles(Communicator comm) {
    if (comm.rank() == 0) {
      Scala.list(SparkEnv.get().blockManager().diskBlockManager(), "getAllFiles", File.class)
          .stream()
          .filter(file -> file.getName().startsWith("shuffle_"))
          .forEach(File::delete);
    }
    comm.barrier();
    return 0;
  }

  @Test
  @Tag("long")
  void aFrozenExecutorIsNamedAndReplaced() throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    Future<List<Long>> job =
        watched.lazily(watched.on(spark).option("heartbeatTimeout", "4s")).collectAsync();
    watched.awaitStart();
    Sparks.signal("STOP", watched.pid(3));
    String told = watched.awaitFailure(watched.peerOf(3), Duration.ofMillis(4500));
    Matcher silent =
        Pattern.compile("rank (\\d) \\((127.0.0.1|localhost)\\) was lost: it has been silent")
            .matcher(told);
    assertThat(silent.find()).as(told).isTrue();
    assertThat(watched.pid(Integer.parseInt(silent.group(1)))).isEqualTo(watched.pid(3));
    watched.release();
    assertThat(job.get()).isEqualTo(WHOLE);
  }

  @Test
  void aTaskThatSparkKillsDoesNotRunAlone() throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    Future<List<Long>> job =
        watched
            .on(spark)
            .mapPartitions(
                (comm, items) -> {
                  watched.write(
                      "task-" + comm.rank(), String.valueOf(TaskContext.get().taskAttemptId()));
                  return List.of(watched.work(comm, () -> items)).iterator();
                })
            .collectAsync();
    watched.awaitStart();
    spark
        .sparkContext()
        .killTaskAttempt(
            Long.parseLong(Files.readString(Path.of(watched.folder(), "task-2"))), true, "test");
    watched.awaitFailure(0, FIVE_SECONDS);
    watched.release();
    assertThat(job.get()).isEqualTo(WHOLE);
  }

  @Test
  void whatSparksKillInterruptsIsNotTakenForTheUsersError() throws Exception {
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
            .on(spark)
            .mapPartitions(
                (comm, items) -> {
                  comm.reduce(Tensor.of(new int[1]), stuckOnce, 0);
                  return List.of(comm.rank()).iterator();
                })
            .collectAsync();
    Sparks.await("the reducer runs", () -> watched.has("task"));
    spark
        .sparkContext()
        .killTaskAttempt(
            Long.parseLong(Files.readString(Path.of(watched.folder(), "task"))), true, "test");
    assertThat(job.get()).containsExactly(0, 1);
  }

  @ParameterizedTest
  @ValueSource(ints = {-300, 0, 100, 800})
  void theUsersExceptionEndsTheJobUnretried(int peersFinishAfter) throws IOException {
    WatchedGang watched = WatchedGang.of(4);
    Collectives.RunFunction<Integer, Integer> function =
        (comm, items) -> {
          watched.write("started-" + UUID.randomUUID(), "");
          comm.barrier();
          Thread.sleep(Math.max(0, comm.rank() == 2 ? -peersFinishAfter : peersFinishAfter));
          if (comm.rank() == 2) {
            throw new IOException("my own message");
          }
          return 0;
        };
    assertThatThrownBy(() -> watched.on(spark).run(function))
        .isInstanceOf(CollectiveException.class)
        .hasMessageFindingMatch("rank 2 \\((127.0.0.1|localhost)\\) failed: .* my own message")
        .hasCauseInstanceOf(IOException.class);
    assertThatThrownBy(
            () ->
                watched
                    .on(spark)
                    .mapPartitions((comm, items) -> List.of(function.apply(comm, null)).iterator())
                    .count())
        .isInstanceOf(SparkException.class)
        .hasMessageContainingAll("rank 2 (", "IOException: my own message", "OnExecutors.java:");
    assertThat(watched.starts()).isEqualTo(8);
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aDisagreementFailsAllRanks(boolean returnsEarly) throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    Future<Long> job =
        Sparks.inBackground(
            () ->
                watched
                    .on(spark)
                    .run(
                        (comm, items) -> {
                          if (comm.rank() != 3) {
                            return watched.work(comm, items);
                          }
                          watched.write("started-0-3", "");
                          return returnsEarly ? 0 : comm.max(1L);
                        }));
    watched.awaitStart();
    assertThat(watched.awaitFailure(0, FIVE_SECONDS))
        .contains("rank 3", "allReduce #1", returnsEarly ? "returned after 0" : "MAX");
    assertThatThrownBy(job::get)
        .cause()
        .isInstanceOf(CollectiveException.class)
        .hasMessageContaining("same calls");
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void cancellingFreesEverySlot(boolean byInterrupt) throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    Future<Long> job =
        Sparks.inBackground(
            () -> {
              spark.sparkContext().setJobGroup("cell", "a notebook's cell", false);
              return watched
                  .on(spark)
                  .run(
                      (comm, items) -> {
                        if (comm.rank() == 1) {
                          watched.write("started-0-1", "");
                          Thread.sleep(600_000);
                        }
                        return watched.work(comm, items);
                      });
            });
    watched.awaitStart();
    Sparks.await("Spark counts the tasks", () -> runningTasks() == 4);
    if (byInterrupt) {
      job.cancel(true);
    } else {
      spark.sparkContext().cancelJobGroup("cell");
    }
    Sparks.await("the slots are free", FIVE_SECONDS, () -> runningTasks() == 0);
    assertThat(catchThrowable(job::get))
        .isInstanceOfAny(CancellationException.class, ExecutionException.class);
  }

  private int runningTasks() {
    var counts =
        ((TaskSchedulerImpl) spark.sparkContext().taskScheduler())
            .runningTasksByExecutors()
            .valuesIterator();
    int sum = 0;
    while (counts.hasNext()) {
      sum += (Integer) counts.next();
    }
    return sum;
  }

  @Test
  void tooFewSlotsIsAnErrorAtOnce() {
    assertThatThrownBy(
            () -> Collectives.on(Sparks.numbers(spark, 5, 5)).ranks(5).run((comm, items) -> 0))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("5 ranks", "at most 4 slots", "ranks(...)");
  }

  @Test
  void busySlotsAreAnErrorAfterStartTimeout() throws Exception {
    Future<Void> hog = Sparks.numbers(spark, 1, 1).foreachAsync(i -> sleepUntilKilled());
    Sparks.await("the slot is taken", () -> runningTasks() == 1);
    WatchedGang watched = WatchedGang.of(4);
    assertThatThrownBy(() -> watched.on(spark).option("startTimeout", "2s").run(watched::work))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("needs 4 ranks", "startTimeout", "busy");
    hog.cancel(true);
  }

  private static void sleepUntilKilled() throws InterruptedException {
    while (!TaskContext.get().isInterrupted()) {
      Thread.sleep(20);
    }
  }

  @Test
  void parallelJobsTakeTurns() throws Exception {
    List<Future<Long>> jobs = new ArrayList<>();
    for (int i = 0; i < 4; i++) {
      long mine = i;
      jobs.add(
          Sparks.inBackground(
              () -> {
                spark.sparkContext().setLocalProperty("spark.scheduler.pool", "pool" + mine);
                return Collectives.on(Sparks.numbers(spark, 3, 3))
                    .ranks(3)
                    .option("startTimeout", "15s")
                    .run(
                        (comm, items) -> {
                          Thread.sleep(300);
                          return comm.sum(mine);
                        });
              }));
    }
    for (int i = 0; i < 4; i++) {
      assertThat(jobs.get(i).get()).isEqualTo(3L * i);
    }
  }
}
