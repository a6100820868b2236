package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.logging.log4j.Level;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Cancelling, and competing for slots; see {@link OnExecutors}. */
interface SlotsOnExecutors {
  SparkSession spark();

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  default void cancellingFreesEverySlot(boolean byInterrupt) throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    Future<Long> job =
        Sparks.inBackground(
            () -> {
              spark().sparkContext().setJobGroup("cell", "a notebook's cell", false);
              return watched
                  .on(spark())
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
      spark().sparkContext().cancelJobGroup("cell");
    }
    Sparks.await("the slots are free", Sparks.FIVE_SECONDS, () -> runningTasks() == 0);
    assertThat(catchThrowable(job::get))
        .isInstanceOfAny(CancellationException.class, ExecutionException.class);
  }

  private int runningTasks() {
    var counts =
        ((TaskSchedulerImpl) spark().sparkContext().taskScheduler())
            .runningTasksByExecutors()
            .valuesIterator();
    int sum = 0;
    while (counts.hasNext()) {
      sum += (Integer) counts.next();
    }
    return sum;
  }

  @Test
  default void tooFewSlotsIsAnErrorAtOnce() {
    assertThatThrownBy(
            () -> Collectives.on(Sparks.numbers(spark(), 5, 5)).ranks(5).run((comm, items) -> 0))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("5 ranks", "at most 4 slots", "ranks(...)");
  }

  @Test
  default void busySlotsAreAnErrorAfterStartTimeout() throws Exception {
    Future<Void> hog = Sparks.numbers(spark(), 1, 1).foreachAsync(i -> sleepUntilKilled());
    Sparks.await("the slot is taken", () -> runningTasks() == 1);
    WatchedGang watched = WatchedGang.of(4);
    assertThatThrownBy(() -> watched.on(spark()).option("startTimeout", "2s").run(watched::work))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("needs 4 ranks", "startTimeout", "busy", "leave ranks out");
    hog.cancel(true);
  }

  /** Takes so many slots, until the result is cancelled. */
  private Future<Void> hog(int slots) throws Exception {
    int before = runningTasks();
    Future<Void> hog = Sparks.numbers(spark(), slots, slots).foreachAsync(i -> sleepUntilKilled());
    Sparks.await("the slots are taken", () -> runningTasks() == before + slots);
    return hog;
  }

  /** A gang of our choosing, which waits a second for the slots that it lacks. */
  private Collectives<Integer> impatient() {
    return Collectives.on(Sparks.numbers(spark(), 100, 4)).option("startTimeout", "2s");
  }

  private static List<Long> sizeAndSum(Communicator comm, Iterable<Integer> items) {
    long own = 0;
    for (int item : items) {
      own += item;
    }
    return List.of((long) comm.size(), comm.sum(own));
  }

  @Test
  default void besideALongTaskAGangTakesTheOtherSlots() throws Exception {
    Future<Void> hog = hog(1);
    String warnings =
        Warnings.during(
            () -> assertThat(impatient().run(SlotsOnExecutors::sizeAndSum).get(1)).isEqualTo(4950));
    assertThat(warnings)
        .containsPattern("on 4 ranks goes on with the slots that it can get: [123] of");
    assertThat(
            impatient()
                .mapPartitions(
                    (comm, items) -> List.of(sizeAndSum(comm, () -> items).get(1)).iterator())
                .collect())
        .containsExactly(4950L, 4950L, 4950L, 4950L);
    assertThat(hog.isDone()).isFalse();
  }

  @Test
  default void withNoFreeSlotAGangWaitsAsAPlainJobDoes() throws Exception {
    Future<Void> hog = hog(4);
    Future<List<Long>> job =
        Sparks.inBackground(() -> impatient().run(SlotsOnExecutors::sizeAndSum));
    assertThatThrownBy(() -> job.get(3, TimeUnit.SECONDS)).isInstanceOf(TimeoutException.class);
    hog.cancel(true);
    assertThat(job.get()).last().isEqualTo(4950L);
  }

  @Test
  default void aGangWaitsForTheSlotsThatItsMemoryNeeds() throws Exception {
    Future<Void> hog = hog(1);
    Collectives<Integer> gang = impatient().option("startTimeout", "8s");
    List<Integer> size = new ArrayList<>();
    Warnings.watch(
        Level.WARN,
        line -> {
          if (line.contains("too little memory")) {
            hog.cancel(true);
          }
        },
        () ->
            size.add(
                gang.run(
                    (comm, items) -> {
                      Rank.of(comm).reserveHeap(comm.size() < 4 ? 1L << 40 : 1, "The model", "");
                      return comm.size();
                    })));
    assertThat(size).containsExactly(4);
  }

  @Test
  default void aGangThatHasShrunkGrowsWhenItStartsAgain() throws Exception {
    Future<Void> hog = hog(2);
    WatchedGang watched = WatchedGang.of(1);
    Future<Integer> job =
        Sparks.inBackground(
            () ->
                impatient()
                    .run(
                        (comm, items) -> {
                          Optional<Integer> before = comm.restore(Integer.class);
                          if (before.isEmpty()) {
                            comm.checkpoint(comm.size());
                            watched.work(comm, items);
                            throw Rank.of(comm).failToRead(new IOException("lost"));
                          }
                          return comm.size() - before.get();
                        }));
    watched.awaitStart();
    int running = runningTasks();
    hog.cancel(true);
    Sparks.await("the slots are free", () -> runningTasks() == running - 2);
    watched.release();
    assertThat(job.get()).isPositive();
  }

  @Test
  default void shortJobsDoNotStarveAGang() throws Exception {
    AtomicBoolean stop = new AtomicBoolean();
    Callable<Void> stream =
        () -> {
          spark()
              .sparkContext()
              .setLocalProperty("spark.scheduler.pool", Thread.currentThread().getName());
          while (!stop.get()) {
            Sparks.numbers(spark(), 6, 6).foreach(i -> Thread.sleep(100 + 70L * i));
          }
          return null;
        };
    List<Future<Void>> streams = List.of(Sparks.inBackground(stream), Sparks.inBackground(stream));
    try {
      Sparks.await("the slots are taken", () -> runningTasks() == 4);
      Collectives<Integer> gang = Collectives.on(Sparks.numbers(spark(), 100, 4));
      assertThat(gang.run(SlotsOnExecutors::sizeAndSum)).last().isEqualTo(4950L);
      assertThat(gang.ranks(4).option("startTimeout", "30s").run(SlotsOnExecutors::sizeAndSum))
          .containsExactly(4L, 4950L);
    } finally {
      stop.set(true);
    }
    for (Future<Void> each : streams) {
      each.get();
    }
  }

  private static void sleepUntilKilled() throws InterruptedException {
    while (!TaskContext.get().isInterrupted()) {
      Thread.sleep(20);
    }
  }

  @Test
  default void parallelJobsTakeTurns() throws Exception {
    List<Future<Long>> jobs = new ArrayList<>();
    for (int i = 0; i < 4; i++) {
      long mine = i;
      jobs.add(
          Sparks.inBackground(
              () -> {
                spark().sparkContext().setLocalProperty("spark.scheduler.pool", "pool" + mine);
                return Collectives.on(Sparks.numbers(spark(), 3, 3))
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
