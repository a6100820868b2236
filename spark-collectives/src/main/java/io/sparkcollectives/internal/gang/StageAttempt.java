package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import java.time.Duration;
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

  /** How many gangs of this driver had ended for good when this attempt began. */
  private final int gangsEndedBefore;

  private @Nullable Failure failure;
  private boolean succeeded;
  private boolean stageEnded;
  private int runningTasks;
  private @Nullable String taskFailure;
  private @Nullable String executorLoss;

  private int slots = -1;
  private long slotsSince;

  /** A {@code partial} attempt is one for which Spark launches only some of the tasks. */
  StageAttempt(
      Attempt attempt,
      GangSpec spec,
      boolean partial,
      @Nullable StageAttempt previous,
      int gangsEndedBefore) {
    this.attempt = attempt;
    this.spec = spec;
    this.partial = partial;
    this.firstPartial = partial && (previous == null || !previous.partial);
    this.gangsEndedBefore = gangsEndedBefore;
  }

  Attempt attempt() {
    return attempt;
  }

  GangSpec spec() {
    return spec;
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
   * Spark launch all tasks again, it let another gang finish, or it led to fewer tasks.
   */
  synchronized boolean madeProgress(int gangsEnded, int tasksNow) {
    Failure.Kind kind = failure == null ? Failure.Kind.RESTART : failure.kind();
    return firstPartial
        || (kind == Failure.Kind.YIELDED && gangsEnded > gangsEndedBefore)
        || (kind == Failure.Kind.SHRUNK && tasksNow < spec.tasks());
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

  /** Records the current number of slots, and gives for how long it has been unchanged. */
  synchronized Duration steadyAt(int count) {
    if (count != slots) {
      slots = count;
      slotsSince = System.nanoTime();
    }
    return Duration.ofNanos(System.nanoTime() - slotsSince);
  }
}
