package io.sparkcollectives.internal.gang;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.control.protocol.JoinToken;
import io.sparkcollectives.internal.spark.SparkScheduler;
import io.sparkcollectives.internal.util.Resources;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The driver's record of one gang's stage, over all its attempts. It lives as long as its RDD. */
final class GangStage {
  private static final Logger LOG = LoggerFactory.getLogger(GangStage.class);

  /** How long a gang whose size we chose waits for lost slots to come back. */
  private static final Duration REPLACEMENT_WAIT = Duration.ofSeconds(15);

  /** How long the last error waits for the cluster manager's reason. */
  private static final Duration REASON_WAIT = Duration.ofSeconds(20);

  private final SparkGang gang;
  private final RetryPolicy retries;
  private final RerunGuard guard;
  private final RankAccumulators accumulators;

  private @Nullable JoinToken token;
  private @Nullable StageAttempt current;
  private @Nullable Failure fatal;
  private int attempts;
  private int successes;
  private boolean shrunk;

  /**
   * Whether a caller is waiting for the gang. If the cluster shrinks, the caller launches a smaller
   * one. A lazy gang's ranks share the slots instead, as a part of its result may have been read.
   */
  private volatile boolean eager;

  GangStage(SparkGang gang, boolean eager, RetryPolicy retries, RerunGuard guard) {
    this.gang = gang;
    this.eager = eager;
    this.retries = retries;
    this.guard = guard;
    this.accumulators = RankAccumulators.of(gang.context());
  }

  /** The token names the shuffle, which can only be made after the gang's RDD. */
  synchronized void admit(int shuffle) {
    token = gang.supervisor().admit(shuffle, this, gang.settings());
  }

  private int shuffle() {
    return TaskSpec.shuffleOf(requireNonNull(token).operation());
  }

  RerunGuard.Address guardAddress() {
    return new RerunGuard.Address(gang.supervisor().endpoint(), shuffle(), gang.toString());
  }

  RerunGuard guard() {
    return guard;
  }

  SparkGang gang() {
    return gang;
  }

  /** Empty once a later attempt has begun, which an old one must not disturb. */
  synchronized Optional<StageAttempt> attemptOf(Attempt attempt) {
    return Optional.ofNullable(current).filter(latest -> latest.attempt().equals(attempt));
  }

  /**
   * True only while an attempt runs. So Spark skips its own check of the slots as it plans a job,
   * which would retry for ten minutes, and even for a stage that has finished.
   */
  synchronized boolean isBarrier() {
    return current != null && current.isOpen() && !current.spec().ordinaryTasks();
  }

  /** Called on the scheduler's thread, just before it makes the tasks of an attempt. */
  synchronized @Nullable TaskSpec submit() {
    SparkScheduler.Submitted stage = gang.scheduler().takeOver(shuffle()).orElse(null);
    if (stage == null || stage.tasks() == 0) {
      return null;
    }
    StageAttempt before = current;
    boolean sameStage = before != null && before.attempt().stage() == stage.stage();
    boolean partial = stage.tasks() < gang.size();
    GangSpec spec = spec(partial, sameStage);
    int gangsEnded = gang.supervisor().gangsEnded();
    if (before != null && sameStage && (stage.afterFailure() || !before.hasSucceeded())) {
      retries.count(before, gangsEnded, spec.tasks());
    } else if (before != null) {
      retries.reset();
      fatal = null;
    }
    JoinToken admitted = requireNonNull(token);
    Attempt attempt = new Attempt(admitted.operation(), stage.stage(), stage.number());
    current = new StageAttempt(attempt, spec, partial, sameStage ? before : null, gangsEnded);
    gang.supervisor().expect(current);

    TaskSpec.Step step = TaskSpec.Step.RUN;
    if (before != null && retries.areSpent()) {
      step = TaskSpec.Step.AWAIT_CANCEL;
      Resources.startDaemon("give-up", () -> giveUp(before, attempt));
    } else if (partial) {
      step = TaskSpec.Step.RESTART;
      gang.scheduler().forgetOutputs(shuffle());
    }
    return new TaskSpec(
        admitted,
        spec,
        gang.settings(),
        accumulators,
        step,
        attempts++ % RankOutput.ATTEMPTS,
        guardAddress(),
        gang.context().isLocal());
  }

  private GangSpec spec(boolean partial, boolean retry) {
    int slots = gang.slots().count();
    int tasks = shrunk && slots > 0 && !partial ? Math.min(slots, gang.size()) : gang.size();
    // Only a task can end an attempt, and Spark starts none of a barrier stage that lacks slots.
    boolean mayShrink =
        !eager && gang.mayShrink() && (retry || slots < gang.size() || !gang.scheduler().isIdle());
    return GangSpec.of(
        gang.size(), tasks, gang.settings(), gang.slots().isDynamic() || partial || mayShrink);
  }

  private void giveUp(StageAttempt last, Attempt next) {
    long started = System.nanoTime();
    while (!last.isExplained() && System.nanoTime() - started < REASON_WAIT.toNanos()) {
      LockSupport.parkNanos(Duration.ofMillis(50).toNanos());
    }
    end(next, retries.giveUp(last.cause()));
  }

  /** Ends the attempt's job, unless a later job has the stage now. The first reason stands. */
  synchronized void end(Attempt attempt, Failure reason) {
    if (requireNonNull(current).attempt().stage() == attempt.stage()
        && !gang.context().isStopped()) {
      fatal = Objects.requireNonNullElse(fatal, reason);
      gang.context()
          .cancelStage(attempt.stage(), gang + " failed. " + reasonForSpark(fatal.text()));
    }
  }

  /**
   * Spark logs the reason once for each task, so it gets less where the caller throws the whole.
   */
  private String reasonForSpark(String failure) {
    List<String> lines = failure.lines().toList();
    return !eager || lines.size() < 2
        ? failure
        : lines.get(0) + " " + lines.get(lines.size() - 1).strip();
  }

  /** For when the eager caller has returned, though a later job may still read the output. */
  void becomeLazy() {
    eager = false;
  }

  /** Gives a reason to end an attempt that is still meeting, if its slots will not come. */
  Optional<Failure> checkSlots(StageAttempt meeting, int joined) {
    int slots = gang.slots().count();
    long wait = Math.min(REPLACEMENT_WAIT.toMillis(), meeting.spec().startMillis() / 2);
    boolean stays = meeting.steadyAt(slots).toMillis() > wait;
    boolean able = gang.mayShrink() && (eager || joined > 0);
    return able && stays && 0 < slots && slots < meeting.spec().tasks()
        ? Optional.of(
            Failure.of(
                Failure.Kind.SHRUNK,
                "The cluster has shrunk, and the gang goes on with its " + slots + " slots."))
        : Optional.empty();
  }

  synchronized void failed(Attempt attempt, Failure failure) {
    if (attemptOf(attempt).isEmpty()) {
      return;
    }
    shrunk |= failure.kind() == Failure.Kind.SHRUNK;
    if (failure.isFatal() || (shrunk && eager)) {
      end(attempt, failure);
    } else {
      gang.scheduler().forgetOutputs(shuffle());
      if (failure.kind() != Failure.Kind.RESTART) {
        LOG.warn("An attempt of {} has ended: {}", gang, failure.text());
      }
    }
  }

  synchronized void succeeded(StageAttempt stageAttempt) {
    stageAttempt.succeeded();
    successes++;
  }

  /** How many attempts have given a result. */
  synchronized int successes() {
    return successes;
  }

  /** Whether the job was ended so that a smaller gang can take over. */
  synchronized boolean wantsRelaunch() {
    return fatal != null && fatal.kind() == Failure.Kind.SHRUNK;
  }

  /** Spark's error has only text, so the first cause is taken from here. */
  synchronized CollectiveException explain(Throwable jobError) {
    return fatal != null
        ? fatal.toException(jobError)
        : new CollectiveException(gang + " failed: " + jobError.getMessage(), jobError);
  }
}
