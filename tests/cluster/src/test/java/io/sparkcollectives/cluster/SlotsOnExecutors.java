package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.distributed.Collectives;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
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
        .hasMessageContainingAll("needs 4 ranks", "startTimeout", "busy");
    hog.cancel(true);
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
