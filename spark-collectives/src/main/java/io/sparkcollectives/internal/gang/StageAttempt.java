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
  private final int gangsEndedBefore;

  private @Nullable Failure failure;
  private boolean succeeded;
  private boolean stageEnded;
  private int running;
  private @Nullable String taskFailure;
  private @Nullable String executorLoss;

  private int slots = -1;
  private long slotsSince;

  /**
   * @param partial whether Spark launches only some of the tasks
   * @param before the attempt that this one follows, if any
   */
  StageAttempt(
      Attempt attempt,
      GangSpec spec,
      boolean partial,
      @Nullable StageAttempt before,
      int gangsEndedBefore) {
    this.attempt = attempt;
    this.spec = spec;
    this.partial = partial;
    this.firstPartial = partial && (before == null || !before.partial);
    this.gangsEndedBefore = gangsEndedBefore;
  }

  Attempt attempt() {
    return attempt;
  }

  GangSpec spec() {
    return spec;
  }

  /** The usual first step after a loss of output, which only makes Spark launch all tasks. */
  boolean isFirstPartial() {
    return firstPartial;
  }

  /** How many gangs of this driver had ended for good when this attempt began. */
  int gangsEndedBefore() {
    return gangsEndedBefore;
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

  synchronized Failure.Kind kind() {
    return failure == null ? Failure.Kind.RESTART : failure.kind();
  }

  synchronized void taskStarted() {
    running++;
  }

  synchronized void taskEnded(TaskEndReason reason) {
    running--;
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

  /** A cluster manager tells why an executor went some time after its ranks have gone. */
  synchronized boolean isExplained() {
    return executorLoss != null || (stageEnded && running <= 0);
  }

  /** Why it failed. The coordinator knows no more than "cancelled" if Spark saw it first. */
  synchronized Failure cause() {
    Failure seen =
        Objects.requireNonNullElse(
            failure, Failure.of(Failure.Kind.RESTART, "Spark ended the attempt."));
    if (seen.kind() == Failure.Kind.RESTART) {
      String sparks = executorLoss != null ? executorLoss : taskFailure;
      return sparks == null ? seen : seen.reworded(seen.kind(), sparks);
    }
    return executorLoss == null
        ? seen
        : seen.reworded(seen.kind(), seen.text() + " Spark reports: " + executorLoss);
  }

  /** For how long the cluster has had that many slots, as far as this has been told. */
  synchronized Duration steadyAt(int count) {
    if (count != slots) {
      slots = count;
      slotsSince = System.nanoTime();
    }
    return Duration.ofNanos(System.nanoTime() - slotsSince);
  }
}
