package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import org.apache.spark.ExecutorLostFailure;
import org.apache.spark.TaskEndReason;
import org.apache.spark.TaskFailedReason;
import org.jspecify.annotations.Nullable;

/** One attempt of a gang's stage, and what the coordinator and Spark have each seen of it. */
final class StageAttempt {
  private final Attempt attempt;
  private final GangSpec spec;
  private final boolean partial;
  private final boolean firstPartial;

  private final boolean retry;

  private @Nullable Failure failure;
  private boolean succeeded;
  private boolean stageEnded;
  private int runningTasks;
  private @Nullable String taskFailure;
  private @Nullable String executorLoss;

  private List<Integer> counts = List.of();
  private long countsSince;

  /** A {@code partial} attempt is one for which Spark launches only some of the tasks. */
  StageAttempt(Attempt attempt, GangSpec spec, boolean partial, @Nullable StageAttempt previous) {
    this.attempt = attempt;
    this.spec = spec;
    this.partial = partial;
    this.firstPartial = partial && (previous == null || !previous.partial);
    this.retry = previous != null;
  }

  Attempt attempt() {
    return attempt;
  }

  GangSpec spec() {
    return spec;
  }

  boolean isRetry() {
    return retry;
  }

  synchronized void failed(Failure first) {
    failure = first;
  }

  synchronized void succeeded() {
    succeeded = true;
  }

  synchronized boolean hasSucceeded() {
    return succeeded;
  }

  /**
   * Whether this attempt's failure was a step forward, and so does not count as a retry: it made
   * Spark launch all tasks again, it gave its slots to an earlier gang, or it led to fewer tasks.
   */
  synchronized boolean madeProgress(int tasksNow) {
    Failure.Kind kind = failure == null ? Failure.Kind.RESTART : failure.kind();
    return firstPartial
        || kind == Failure.Kind.YIELDED
        || (kind == Failure.Kind.RESIZED && tasksNow < spec.tasks());
  }

  /**
   * How many tasks have a slot. Spark's events tell that before a rank joins, but may come late.
   */
  synchronized int startedTasks(int joinedRanks) {
    return Math.max(runningTasks, joinedRanks * spec.tasks() / spec.size());
  }

  synchronized void taskStarted() {
    runningTasks++;
  }

  synchronized void taskEnded(TaskEndReason reason) {
    runningTasks--;
    if (reason instanceof ExecutorLostFailure lost && executorLoss == null) {
      executorLoss = lost.toErrorString();
    } else if (reason instanceof TaskFailedReason failed && taskFailure == null) {
      taskFailure = failed.toErrorString();
    }
  }

  synchronized void stageEnded() {
    stageEnded = true;
  }

  synchronized boolean isOpen() {
    return !stageEnded && !succeeded;
  }

  /** Whether Spark has reported the cause. The reason for an executor's loss comes late. */
  synchronized boolean isExplained() {
    return executorLoss != null || (stageEnded && runningTasks <= 0);
  }

  /** Why the attempt failed. If Spark saw it first, the coordinator knows only "cancelled". */
  synchronized Failure cause() {
    Failure seen =
        Objects.requireNonNullElse(
            failure, Failure.of(Failure.Kind.RESTART, "Spark ended the attempt."));
    if (seen.kind() == Failure.Kind.RESTART) {
      String sparkReason = executorLoss != null ? executorLoss : taskFailure;
      return sparkReason == null ? seen : seen.reworded(seen.kind(), sparkReason);
    }
    return executorLoss == null
        ? seen
        : seen.reworded(seen.kind(), seen.text() + " Spark reports: " + executorLoss);
  }

  /** Records the numbers of slots and of started tasks, and gives for how long both have held. */
  synchronized Duration steadyAt(int slots, int started) {
    if (!counts.equals(List.of(slots, started))) {
      counts = List.of(slots, started);
      countsSince = System.nanoTime();
    }
    return Duration.ofNanos(System.nanoTime() - countsSince);
  }
}
