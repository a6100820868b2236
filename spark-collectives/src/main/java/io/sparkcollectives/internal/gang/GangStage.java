package io.sparkcollectives.internal.gang;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.control.protocol.JoinToken;
import io.sparkcollectives.internal.memory.HeapBudget;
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

  /** How long the final error waits for the cluster manager to say why an executor was lost. */
  private static final Duration REASON_WAIT = Duration.ofSeconds(20);

  private final SparkGang gang;
  private final RetryPolicy retries;

  /** Null for the gang of a lazy result. */
  private final @Nullable DriverCheckpoints checkpoints;

  private final RerunGuard guard;
  private final RankAccumulators accumulators;

  private @Nullable JoinToken token;
  private @Nullable StageAttempt current;
  private @Nullable Failure fatal;
  private int attempts;
  private int successes;
  private boolean shrunk;

  /**
   * How many tasks the ranks of a lazy gang share in this job, because the other slots are busy.
   */
  private int taskLimit = Integer.MAX_VALUE;

  /** The gang that takes an eager call over once this one's job has been cancelled. */
  private @Nullable SparkGang successor;

  /**
   * Whether a caller is waiting for the gang. If slots are short, the caller launches a smaller
   * one. A lazy gang's ranks share the slots instead, as a part of its result may have been read.
   */
  private volatile boolean eager;

  /** {@code call} is null for the gang of a lazy result. */
  GangStage(SparkGang gang, SparkGang.@Nullable EagerCall call) {
    this.gang = gang;
    this.eager = call != null;
    this.retries = call == null ? new RetryPolicy(gang.context().getConf()) : call.retries();
    this.checkpoints = call == null ? null : call.checkpoints();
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

  DriverCheckpoints checkpoints() {
    return requireNonNull(checkpoints);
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
    boolean failed =
        previous != null && sameStage && (stage.afterFailure() || !previous.hasSucceeded());
    if (previous != null && !failed) {
      retries.reset();
      fatal = null;
      taskLimit = Integer.MAX_VALUE;
    }
    GangSpec spec = spec(partial, sameStage);
    var advance = checkpoints == null ? DriverCheckpoints.Advance.NONE : checkpoints.endAttempt();
    if (failed && !requireNonNull(previous).madeProgress(spec.tasks())) {
      retries.countFailure(advance);
    }
    JoinToken joinToken = requireNonNull(token);
    Attempt attempt = new Attempt(joinToken.operation(), stage.stage(), stage.number());
    current = new StageAttempt(attempt, spec, partial, sameStage ? previous : null);
    gang.supervisor().expect(current);

    TaskSpec.TaskAction step = TaskSpec.TaskAction.RUN;
    if (previous != null && retries.isExhausted()) {
      step = TaskSpec.TaskAction.AWAIT_CANCEL;
      Resources.startDaemon("give-up", () -> giveUp(previous, attempt));
    } else if (failed && growsAfter(requireNonNull(previous))) {
      step = TaskSpec.TaskAction.AWAIT_CANCEL;
      Resources.startDaemon("grow", () -> end(attempt, handOver()));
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
        checkpoints == null ? null : checkpoints.route(gang.supervisor().endpoint(), shuffle()),
        gang.context().isLocal());
  }

  private GangSpec spec(boolean partial, boolean retry) {
    int slots = gang.slots().count();
    int available = Math.min(taskLimit, shrunk && slots > 0 ? slots : Integer.MAX_VALUE);
    int tasks = partial ? gang.size() : Math.min(available, gang.size());
    // Ordinary tasks let a lazy gang shrink. Only a task can end an attempt, and Spark starts no
    // task of a barrier stage that lacks slots.
    boolean mayShrink = !eager && gang.sizing().automatic() && (retry || slots < gang.size());
    // Spark holds no slot back for a barrier stage, so other jobs could starve one for ever.
    boolean competes =
        gang.relaunched() || (!gang.scheduler().isIdle() && !isBehindGangs(slots, true));
    return GangSpec.of(
        gang.size(),
        tasks,
        gang.settings(),
        gang.slots().isDynamic() || partial || mayShrink || competes);
  }

  /** A gang of a given size may wait hours for others to end, and must hold no slot meanwhile. */
  private boolean isBehindGangs(int slots, boolean waitingOnesToo) {
    return !gang.sizing().automatic()
        && slots - gang.supervisor().slotsOfOtherGangs(shuffle(), waitingOnesToo) < gang.size();
  }

  /**
   * A gang that has shrunk takes free slots when it must start again anyway, or losses would wear
   * it down.
   */
  private boolean growsAfter(StageAttempt lost) {
    int free = gang.slots().count() - gang.scheduler().runningTasks() + lost.startedTasks(0);
    int size = Math.min(gang.sizing().wanted(), Math.min(free, gang.slots().count()));
    if (eager && size > gang.size() && lost.cause().kind() != Failure.Kind.YIELDED) {
      successor = gang.resized(size, gang.sizing());
    }
    return successor != null;
  }

  private synchronized Failure handOver() {
    return Failure.of(Failure.Kind.RESIZED, "It goes on as " + successor + ".");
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
    int started = state.startedTasks(joined);
    // The gang's own query gives its slots back.
    if (!Sizing.isStuck(state, started, slots, gang.scheduler().runningTasks())
        || (slots >= spec.tasks() && gang.supervisor().waitsForOwnQuery(attempt))) {
      return Optional.empty();
    }
    // A barrier stage has no slot until it has all, so only ordinary tasks find out how many are
    // free.
    int obtained = Math.min(slots, spec.ordinaryTasks() ? started : spec.tasks());
    if (gang.sizing().accepts(obtained, slots)) {
      // Only a rank can end a lazy gang's attempt.
      return eager || joined > 0 ? Optional.of(shrink(obtained, slots)) : Optional.empty();
    }
    if (eager
        && !spec.ordinaryTasks()
        && obtained == spec.tasks()
        && !isBehindGangs(slots, false)) {
      return Optional.of(shrink(obtained, slots));
    }
    if (started > 0) {
      gang.scheduler().serveFirst(attempt.stage(), attempt.number());
    }
    return Optional.empty();
  }

  /** Ends the attempt for one of so many ordinary tasks. */
  private synchronized Failure shrink(int tasks, int slots) {
    if (tasks < gang.size()) {
      LOG.warn(
          "{} goes on with the slots that it can get: {} of the cluster's {}.", gang, tasks, slots);
    }
    if (eager) {
      successor = gang.resized(tasks, gang.sizing());
      return handOver();
    }
    shrunk = true;
    taskLimit = tasks < slots ? tasks : taskLimit;
    return Failure.of(Failure.Kind.RESIZED, "Its ranks go on in " + tasks + " tasks.");
  }

  /**
   * Whether the attempt lacks slots that a gang of our choosing waits for, as a plain job would.
   */
  boolean waitsWithoutLimit(Attempt attempt, int joined) {
    StageAttempt state = ifCurrent(attempt);
    if (state == null || !gang.sizing().automatic() || !(eager || state.spec().ordinaryTasks())) {
      return false;
    }
    // A gang that needs more slots for its memory must not keep its own idle for ever.
    int started = state.startedTasks(joined);
    return started < state.spec().tasks()
        && (started == 0 || gang.sizing().accepts(started, gang.slots().count()));
  }

  synchronized void failed(Attempt attempt, Failure failure) {
    if (ifCurrent(attempt) == null) {
      return;
    }
    int most = Math.min(gang.sizing().wanted(), gang.slots().count());
    if (eager
        && gang.size() < most
        && failure.toException(null).getCause() instanceof HeapBudget.TooLarge) {
      LOG.warn("{} has too little memory, and waits for more slots.", gang);
      successor = gang.resized(most, gang.sizing().above(gang.size()));
    }
    if (successor != null) {
      end(attempt, handOver());
    } else if (failure.isFatal()) {
      end(attempt, failure);
    } else {
      gang.scheduler().forgetOutputs(shuffle());
      if (failure.kind() != Failure.Kind.RESTART && failure.kind() != Failure.Kind.RESIZED) {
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

  /** The gang of another size for which the job was ended, if it was. */
  synchronized Optional<SparkGang> successor() {
    return Optional.ofNullable(successor)
        .filter(unused -> fatal != null && fatal.kind() == Failure.Kind.RESIZED);
  }

  /** The exception for a failed job. It has the first cause, of which Spark keeps only the text. */
  synchronized CollectiveException explain(Throwable jobError) {
    return fatal != null
        ? fatal.toException(jobError)
        : new CollectiveException(gang + " failed: " + jobError.getMessage(), jobError);
  }
}
