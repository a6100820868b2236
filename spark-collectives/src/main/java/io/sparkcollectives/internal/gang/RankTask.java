package io.sparkcollectives.internal.gang;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.objects.ObjectCodec;
import io.sparkcollectives.internal.rendezvous.Attempt;
import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.rendezvous.Seat;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.shuffle.MetadataFetchFailedException;
import org.apache.spark.util.ShutdownHookManager;
import org.apache.spark.util.TaskCompletionListener;
import org.apache.spark.util.TaskFailureListener;

/** Ties a rank to its Spark task: the task ends only as the whole gang does. */
final class RankTask implements TaskFailureListener, TaskCompletionListener {
  /** Time for the real cause of a loss to reach Spark, which acts on the first that it hears. */
  private static final Duration YIELD = Duration.ofSeconds(1);

  private final Orders orders;
  private final RankContext rank;
  private boolean failed;

  private RankTask(Orders orders, TaskContext task) {
    this.orders = orders;
    Seat seat =
        new Seat(
            orders.ticket(),
            new Attempt(orders.ticket().operation(), task.stageId(), task.stageAttemptNumber()),
            orders.terms(),
            task.partitionId(),
            SparkEnv.get().blockManager().blockManagerId().host(),
            SparkEnv.get().executorId(),
            task::isInterrupted);
    Map<String, String> resources = new HashMap<>();
    task.resourcesJMap()
        .forEach(
            (name, given) ->
                Stream.of(given.addresses())
                    .findFirst()
                    .ifPresent(address -> resources.put(name, address)));
    this.rank = new RankContext(seat, orders.settings(), Math.max(1, task.cpus()), resources);
  }

  static Communicator join(Orders orders, TaskContext task) {
    RankTask self = new RankTask(orders, task);
    task.addTaskCompletionListener(self);
    task.addTaskFailureListener(self);
    self.rank.join();
    return GroupCommunicator.world(self.rank, ObjectCodec.lazy(SparkObjects::kryo));
  }

  @Override
  public void onTaskFailure(TaskContext task, Throwable error) {
    if (failed) {
      return;
    }
    failed = true;
    boolean lostInput = task.fetchFailed().isDefined();
    Failure.Kind kind = Failure.Kind.FATAL;
    if (task.isInterrupted()) {
      kind = Failure.Kind.RESTART;
    } else if (lostInput || ShutdownHookManager.inShutdown()) {
      kind = Failure.Kind.LOST;
    }
    Failure first = rank.fail(kind, error);
    if (first.isFatal() || lostInput) {
      return;
    }
    if (first.kind() == Failure.Kind.LOST) {
      awaitKill(task);
    }
    if (orders.terms().trickles()) {
      // Spark retries an ordinary task alone, but runs its stage again after a fetch failure.
      task.setFetchFailed(
          new MetadataFetchFailedException(
              Orders.shuffleOf(orders.ticket().operation()), 0, first.text()));
    }
  }

  private static void awaitKill(TaskContext task) {
    long started = System.nanoTime();
    while (!task.isInterrupted()
        && !Thread.currentThread().isInterrupted()
        && System.nanoTime() - started < YIELD.toNanos()) {
      LockSupport.parkNanos(Duration.ofMillis(20).toNanos());
    }
  }

  /** Runs after the task's output is written, so that no rank succeeds unless all have. */
  @Override
  public void onTaskCompletion(TaskContext task) {
    try (rank) {
      if (!failed) {
        finish(task);
      }
    }
  }

  private void finish(TaskContext task) {
    try {
      rank.finish();
      orders.gauges().add(rank.tracker().report(false));
    } catch (RuntimeException e) {
      onTaskFailure(task, e);
      throw e;
    }
  }
}
