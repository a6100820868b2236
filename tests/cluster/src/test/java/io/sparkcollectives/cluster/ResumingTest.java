package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.spi.Checkpointer;
import io.sparkcollectives.spi.Rank;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.ExecutorAllocationClient;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.scheduler.ExecutorDecommissionInfo;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import scala.Option;

/** Checkpoints and progress of a user's loop, on a cluster that encrypts. */
class ResumingTest {
  private static SparkSession spark;

  @BeforeAll
  static void start() {
    spark =
        Sparks.start(
            Sparks.TWO_EXECUTORS,
            "spark.authenticate=true",
            "spark.authenticate.secret=for this test",
            "spark.network.crypto.enabled=true",
            "spark.io.encryption.enabled=true",
            "spark.decommission.enabled=true",
            "spark.driver.maxResultSize=1m",
            "spark.stage.maxConsecutiveAttempts=2",
            "spark.ui.showConsoleProgress=true");
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  private static Collectives<Integer> gang() {
    return Collectives.on(Sparks.numbers(spark, 4, 4)).ranks(4);
  }

  /** Ends the attempt as a lost disk does, which is quicker than to start a new executor. */
  private static CollectiveException loss(Communicator comm) {
    return Rank.of(comm).failToRead(new IOException("the disk is gone"));
  }

  private static List<Path> checkpointFiles() throws IOException {
    Path folder = SparkEnv.get().blockManager().diskBlockManager().localDirs()[0].toPath();
    try (Stream<Path> files = Files.walk(folder)) {
      return files.filter(file -> file.getFileName().toString().startsWith("rdd_")).toList();
    }
  }

  /** Spark's compression leaves it as it is. */
  private static String randomText() {
    byte[] bytes = new byte[7_000_000];
    new Random(1).nextBytes(bytes);
    return Base64.getEncoder().encodeToString(bytes);
  }

  @Test
  void aLargeStateIsEncryptedOnTheDriverAndGoesWithTheCall() throws Exception {
    WatchedGang watched = WatchedGang.of(4);

    Future<Boolean> job =
        Sparks.inBackground(
            () ->
                gang()
                    .run(
                        (comm, items) -> {
                          String state = randomText();
                          Optional<String> saved = comm.restore(String.class);
                          if (saved.isEmpty()) {
                            comm.checkpoint(state);
                            watched.work(comm, items);
                            throw loss(comm);
                          }
                          return comm.min(saved.get().equals(state) ? 1L : 0L) == 1;
                        }));
    watched.awaitStart();
    long bytes = 0;
    for (Path file : checkpointFiles()) {
      bytes += Files.size(file);
      assertThat(
              Files.readString(file, StandardCharsets.ISO_8859_1)
                  .contains(randomText().substring(100, 120)))
          .isFalse();
    }
    assertThat(bytes).isGreaterThan(9_000_000);
    watched.release();
    assertThat(job.get()).isTrue();
    assertThat(checkpointFiles()).isEmpty();
    assertThat(gang().<Boolean>run((comm, items) -> comm.restore(String.class).isEmpty())).isTrue();
  }

  @Test
  void attemptsThatSaveAStepDoNotUseUpTheRetries() {
    int attempts =
        gang()
            .run(
                (comm, items) -> {
                  int step = comm.restore(Integer.class).orElse(0);
                  if (step < 4) {
                    comm.checkpoint(step + 1);
                    throw loss(comm);
                  }
                  return TaskContext.get().stageAttemptNumber() + 1;
                });
    assertThat(attempts).isGreaterThanOrEqualTo(5);
  }

  @ParameterizedTest
  @ValueSource(strings = {"saves its state again", "saves it in other bytes", "never restores"})
  void aLoopThatFailsAtTheSameStepEndsWithItsCause(String how) throws IOException {
    assertThatThrownBy(
            () ->
                gang()
                    .run(
                        (comm, items) -> {
                          if (how.equals("never restores")) {
                            comm.checkpoint(System.nanoTime());
                          } else {
                            var unused = comm.restore(Long.class);
                          }
                          comm.checkpoint(
                              how.equals("saves its state again") ? 1 : System.nanoTime());
                          throw loss(comm);
                        }))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("spark.stage.maxConsecutiveAttempts", "the disk is gone");
    assertThat(checkpointFiles()).isEmpty();
  }

  @Test
  void tooLargeAStateIsRefusedAndTheLastOneStays() {
    String kept =
        gang()
            .option("maxCheckpointSize", "5m")
            .run(
                (comm, items) -> {
                  comm.checkpoint("small");
                  assertThatThrownBy(() -> comm.checkpoint(new byte[9_000_000]))
                      .isInstanceOf(IllegalArgumentException.class)
                      .hasMessageContainingAll("9,000,0", "5,242,880 bytes", "maxCheckpointSize");
                  return comm.restore(String.class).orElseThrow();
                });
    assertThat(kept).isEqualTo("small");
  }

  @Test
  void aLazyResultHasNoCheckpoints() {
    JavaRDD<Integer> lazy =
        gang()
            .mapPartitions(
                (comm, items) -> {
                  comm.checkpoint(1);
                  return items;
                });
    assertThatThrownBy(lazy::collect).hasMessageContaining("only run has checkpoints");
  }

  @Test
  void aDecommissioningNoticeMakesASaveDueAtOnce() throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    watched.release();
    Future<Boolean> job =
        Sparks.inBackground(
            () ->
                gang()
                    .run(
                        (comm, items) -> {
                          // By its size alone, this state would wait for years.
                          Checkpointer checkpoints = Checkpointer.of(comm);
                          boolean early = checkpoints.isDue(1L << 50);
                          watched.work(comm, items);
                          while (!checkpoints.isDue(1L << 50)) {
                            Thread.sleep(20);
                          }
                          return early;
                        }));
    watched.awaitLinks();
    ((ExecutorAllocationClient) spark.sparkContext().schedulerBackend())
        .decommissionExecutor(
            "0", new ExecutorDecommissionInfo("spot", Option.empty()), false, false);
    assertThat(job.get(1, TimeUnit.MINUTES)).isFalse();
  }

  @Test
  void progressIsOnTheStageAndOnTheConsole() throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    PrintStream before = System.err;
    System.setErr(new PrintStream(file, true, StandardCharsets.UTF_8));
    try {
      Future<Integer> job =
          Sparks.inBackground(
              () ->
                  gang()
                      .run(
                          (comm, items) -> {
                            for (int step = 0;
                                comm.max(watched.has("released") ? 1L : 0L) == 0;
                                step++) {
                              comm.progress(step, 10_000, Map.of("lo\u001bss", 0.25 + comm.rank()));
                              Thread.sleep(100);
                            }
                            return 0;
                          }));
      String numbers = "\\d+/10000, \\d+:\\d\\d left, lo ss 0.250000";
      Sparks.await(
          "the stage shows the progress",
          () ->
              descriptions().stream()
                  .anyMatch(text -> text.matches("Collectives.run on 4 ranks: " + numbers)));
      watched.release();
      job.get();
      assertThat(file.toString(StandardCharsets.UTF_8))
          .containsPattern("Collectives.run \\[ {10}] " + numbers);
    } finally {
      System.setErr(before);
    }
  }

  private static List<String> descriptions() {
    return IntStream.of(spark.sparkContext().statusTracker().getActiveStageIds())
        .mapToObj(id -> spark.sparkContext().statusStore().lastStageAttempt(id).description())
        .filter(Option::isDefined)
        .map(Option::get)
        .toList();
  }
}
