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

/**
 * The driver's state of one gang's stage. It decides how each attempt runs and when to give up. It
 * lives as long as its {@link GangRdd}.
 */
final class GangStage {
  private static final Logger LOG = LoggerFactory.getLogger(GangStage.class);

  /** How long a gang whose size we chose waits for lost slots to come back. */
  private static final Duration REPLACEMENT_WAIT = Duration.ofSeconds(15);

  /** How long the final error waits for the cluster manager to say why an executor was lost. */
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

  GangStage(SparkGang gang, boolean eager, RetryPolicy retries) {
    this.gang = gang;
    this.eager = eager;
    this.retries = retries;
    this.guard = new RerunGuard(gang.placer().resultStarts());
    this.accumulators = RankAccumulators.of(gang.context());
  }

  /** Registers the stage under its output shuffle, which exists only after the gang's RDD. */
  synchronized void register(int shuffle) {
    token = gang.supervisor().register(shuffle, this, gang.settings());
  }

  int shuffle() {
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

  /** Gives the attempt's state, or null if a later one has begun and its events are stale. */
  private synchronized @Nullable StageAttempt ifCurrent(Attempt attempt) {
    return current != null && current.attempt().equals(attempt) ? current : null;
  }

  /**
   * The stage is a barrier stage only while an attempt runs. Otherwise Spark would check its slots
   * as it plans each job, even if the stage has finished, and retry that for ten minutes.
   */
  synchronized boolean isBarrier() {
    return current != null && current.isOpen() && !current.spec().ordinaryTasks();
  }

  /**
   * Begins an attempt, and gives what its tasks need; null if Spark launches none. Spark's
   * scheduler thread calls this just before it makes the tasks.
   */
  synchronized @Nullable TaskSpec submit() {
    SparkScheduler.Submitted stage = gang.scheduler().takeOver(shuffle()).orElse(null);
    if (stage == null || stage.tasks() == 0) {
      return null;
    }
    StageAttempt previous = current;
    boolean sameStage = previous != null && previous.attempt().stage() == stage.stage();
    boolean partial = stage.tasks() < gang.size();
    GangSpec spec = spec(partial, sameStage);
    int gangsEnded = gang.supervisor().gangsEnded();
    if (previous != null && sameStage && (stage.afterFailure() || !previous.hasSucceeded())) {
      if (!previous.madeProgress(gangsEnded, spec.tasks())) {
        retries.countFailure();
      }
    } else if (previous != null) {
      retries.reset();
      fatal = null;
    }
    JoinToken joinToken = requireNonNull(token);
    Attempt attempt = new Attempt(joinToken.operation(), stage.stage(), stage.number());
    current = new StageAttempt(attempt, spec, partial, sameStage ? previous : null, gangsEnded);
    gang.supervisor().expect(current);

    TaskSpec.TaskAction step = TaskSpec.TaskAction.RUN;
    if (previous != null && retries.isExhausted()) {
      step = TaskSpec.TaskAction.AWAIT_CANCEL;
      Resources.startDaemon("give-up", () -> giveUp(previous, attempt));
    } else if (partial) {
      step = TaskSpec.TaskAction.RESTART;
      gang.scheduler().forgetOutputs(shuffle());
    }
    return new TaskSpec(
        joinToken,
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
    // Ordinary tasks let a lazy gang shrink. Only a task can end an attempt, and Spark starts no
    // task of a barrier stage that lacks slots.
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

  /** Cancels the attempt's job, unless a later job has the stage now. The first reason is kept. */
  synchronized void end(Attempt attempt, Failure reason) {
    if (requireNonNull(current).attempt().stage() == attempt.stage()
        && !gang.context().isStopped()) {
      fatal = Objects.requireNonNullElse(fatal, reason);
      gang.context()
          .cancelStage(attempt.stage(), gang + " failed. " + reasonForSpark(fatal.text()));
    }
  }

  /** Shortens an eager job's error: Spark logs it for each task, and the caller throws it whole. */
  private String reasonForSpark(String failure) {
    List<String> lines = failure.lines().toList();
    return !eager || lines.size() < 2
        ? failure
        : lines.get(0) + " " + lines.get(lines.size() - 1).strip();
  }

  /** Notes that the eager caller has returned. A later job may still read the output. */
  void becomeLazy() {
    eager = false;
  }

  /** Gives a reason to end an attempt whose ranks are still joining, if they never all will. */
  Optional<Failure> checkRendezvous(Attempt attempt, int joined) {
    StageAttempt state = ifCurrent(attempt);
    if (state == null) {
      return Optional.empty();
    }
    GangSpec spec = state.spec();
    gang.slots().makeUpForRatio(spec, state::isOpen);
    // Spark counts a late success of the previous attempt for this one, and skips that task.
    if (joined > 0 && gang.scheduler().outputs(shuffle()) > spec.size() - spec.tasks()) {
      return Optional.of(Failure.of(Failure.Kind.RESTART, RankTask.PARTIAL_LAUNCH));
    }
    int slots = gang.slots().count();
    long wait = Math.min(REPLACEMENT_WAIT.toMillis(), spec.startMillis() / 2);
    boolean steady = state.steadyAt(slots).toMillis() > wait;
    boolean canShrink = gang.mayShrink() && (eager || joined > 0);
    String reason = "The cluster has shrunk, and the gang goes on with its " + slots + " slots.";
    return canShrink && steady && 0 < slots && slots < spec.tasks()
        ? Optional.of(Failure.of(Failure.Kind.SHRUNK, reason))
        : Optional.empty();
  }

  synchronized void failed(Attempt attempt, Failure failure) {
    if (ifCurrent(attempt) == null) {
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

  /** Records a success. Gives false if the attempt is stale. */
  synchronized boolean succeeded(Attempt attempt) {
    StageAttempt state = ifCurrent(attempt);
    if (state != null) {
      state.succeeded();
      successes++;
    }
    return state != null;
  }

  /** Spark's number for the latest attempt. */
  synchronized int attemptNumber() {
    return requireNonNull(current).attempt().number();
  }

  /** How many attempts have given a result. */
  synchronized int successes() {
    return successes;
  }

  /** Whether the job was ended so that a smaller gang can take over. */
  synchronized boolean wantsRelaunch() {
    return fatal != null && fatal.kind() == Failure.Kind.SHRUNK;
  }

  /** The exception for a failed job. It has the first cause, of which Spark keeps only the text. */
  synchronized CollectiveException explain(Throwable jobError) {
    return fatal != null
        ? fatal.toException(jobError)
        : new CollectiveException(gang + " failed: " + jobError.getMessage(), jobError);
  }
}
