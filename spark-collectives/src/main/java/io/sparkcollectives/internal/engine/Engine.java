package io.sparkcollectives.internal.engine;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.rendezvous.Activity;
import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.rendezvous.Member;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.internal.util.Resources;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Runs a rank's calls. A thread that waits for a call drives all of them itself; while none waits,
 * one progress thread does, which starts with the first non-blocking call and runs no callbacks.
 */
public final class Engine implements Activity.Source {
  private static final long CHECK_NANOS = Duration.ofMillis(10).toNanos();
  private static final long IDLE_NANOS = Duration.ofMillis(50).toNanos();

  private final Member member;
  private final Settings settings;
  private final Callbacks callbacks;
  private final Tracker tracker;
  private final Pump pump;
  private final int segmentBytes;
  private final int socketBufferBytes;
  private final Thread owner = Thread.currentThread();
  private final ReentrantLock driving = new ReentrantLock(true);
  private final AtomicInteger unsettled = new AtomicInteger();
  private final AtomicInteger waiters = new AtomicInteger();
  private volatile @Nullable Thread progress;
  private volatile boolean ownerWaits;
  private volatile boolean otherThreadsCall;
  private volatile boolean closed;

  Engine(Member member, Tracker tracker, Settings settings) {
    this.member = member;
    this.settings = settings;
    this.callbacks = new Callbacks("callbacks-" + member.seat().rank());
    this.tracker = tracker;
    this.segmentBytes = settings.get(Settings.SEGMENT_BYTES);
    this.socketBufferBytes = settings.get(Settings.SOCKET_BUFFER_BYTES);
    this.pump = new Pump(member, tracker, settings, this::settled);
  }

  /** {@code members} are the communicator's ranks, as ranks of the gang. */
  public Lane newLane(Activity.Sequence sequence, boolean sending, int[] members) {
    Lane lane = new Lane(member, sequence, sending, members, socketBufferBytes);
    tracker.add(lane);
    return lane;
  }

  public <R> R run(Lane lane, Work<R> work) {
    return run(newJob(lane, work));
  }

  /** A job that can be run any number of times. The work must have one phase. */
  public <R> Job<R> repeatable(Lane lane, Work<R> work) {
    return new Job<>(member, tracker, segmentBytes, lane, work, true);
  }

  public <R> R run(Job<R> job) {
    pump.add(begin(job));
    await(job);
    callbacks.publishQuietOnes();
    return job.result();
  }

  /** Runs jobs of several lanes at once. */
  public void runAll(List<Lane> lanes, List<? extends Work<?>> works) {
    List<Job<?>> jobs = newJobs(lanes, works);
    jobs.forEach(this::begin);
    pump.addAll(jobs);
    jobs.forEach(this::await);
    callbacks.publishQuietOnes();
    jobs.forEach(Job::result);
  }

  /** Returns when a call on this memory could start. For one that runs outside the engine. */
  public void awaitTurn(Lane lane, Footprint footprint) {
    if (unsettled.get() > 0) {
      Job<Boolean> turn =
          newJob(
              lane,
              new Work.Start<>(Call.of(Operation.BARRIER), footprint, () -> new Work.Done<>(true)));
      unsettled.incrementAndGet();
      pump.add(turn);
      await(turn);
      turn.result();
    }
  }

  public <R> CompletableFuture<R> start(Lane lane, Work<R> work) {
    Job<R> job = newJob(lane, work);
    return launch(List.of(job), job::result);
  }

  /** Starts jobs of several lanes at once. */
  public CompletableFuture<Void> startAll(List<Lane> lanes, List<? extends Work<?>> works) {
    return lanes.isEmpty()
        ? CompletableFuture.completedFuture(null)
        : launch(newJobs(lanes, works), () -> null);
  }

  /** Under the lock of {@link #close}, so that no future is left that nobody completes. */
  private synchronized <R> CompletableFuture<R> launch(
      List<Job<?>> jobs, Supplier<@Nullable R> value) {
    Pending<R> future = new Pending<>(this, callbacks, jobs, value);
    for (Job<?> job : jobs) {
      begin(job).future = future;
    }
    callbacks.expect();
    pump.addAll(jobs);
    if (progress == null) {
      progress = Resources.startDaemon("progress-" + member.seat().rank(), this::serve);
    }
    LockSupport.unpark(progress);
    return future;
  }

  private <R> Job<R> newJob(Lane lane, Work<R> work) {
    return new Job<>(member, tracker, segmentBytes, lane, work, false);
  }

  private List<Job<?>> newJobs(List<Lane> lanes, List<? extends Work<?>> works) {
    return IntStream.range(0, lanes.size())
        .<Job<?>>mapToObj(i -> newJob(lanes.get(i), works.get(i)))
        .toList();
  }

  private <R> Job<R> begin(Job<R> job) {
    if (closed) {
      throw new CollectiveException(
          "The gang has ended. A communicator works only inside the function that was given it.");
    }
    if (!Thread.currentThread().equals(owner)) {
      otherThreadsCall = true;
    }
    unsettled.incrementAndGet();
    job.begin();
    return job;
  }

  private void settled(Job<?> job) {
    if (job.future != null) {
      job.future.jobSettled();
    }
    unsettled.decrementAndGet();
  }

  void await(BooleanSupplier done) {
    if (done.getAsBoolean()) {
      return;
    }
    if (driving.isHeldByCurrentThread()) {
      throw new IllegalStateException(
          "A reducer or merger cannot wait for a call of its own rank.");
    }
    long since = System.nanoTime();
    boolean isOwner = Thread.currentThread().equals(owner);
    waiters.incrementAndGet();
    callbacks.inCall(true);
    if (isOwner) {
      ownerWaits = true;
      tracker.moved();
    }
    try {
      while (!done.getAsBoolean()) {
        if (takeOver()) {
          try {
            if (!done.getAsBoolean()) {
              pump.turn(true);
            }
          } finally {
            driving.unlock();
          }
        }
      }
    } finally {
      if (isOwner) {
        ownerWaits = false;
        tracker.moved();
        tracker.waited(since);
      }
      callbacks.inCall(false);
      waiters.decrementAndGet();
      if (unsettled.get() > 0) {
        LockSupport.unpark(progress);
      }
    }
  }

  /** Whoever drives does so for all, so a waiter only needs to look up now and then. */
  private boolean takeOver() {
    try {
      return driving.tryLock() || driving.tryLock(1, TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return false;
    }
  }

  /** Outlives the gang for as long as callbacks do, because it keeps their deadline. */
  private void serve() {
    long timeoutNanos = settings.get(Settings.TIMEOUT).toNanos();
    long checkedAt = System.nanoTime();
    long activeAt = checkedAt;
    long moves = -1;
    while (!closed || !callbacks.isIdle()) {
      long now = System.nanoTime();
      if (now - checkedAt > CHECK_NANOS) {
        checkedAt = now;
        callbacks.check();
        // A call that is under way has a deadline of its own.
        if (unsettled.get() > 0 || tracker.moves() != moves) {
          moves = tracker.moves();
          activeAt = now;
        } else if (now - activeAt > timeoutNanos && callbacks.hasWaitedLongerThan(timeoutNanos)) {
          callbacks.giveUp(callbackTimedOut());
        }
      }
      if (closed || waiters.get() > 0 || unsettled.get() == 0) {
        LockSupport.parkNanos(closed || callbacks.isBusy() ? CHECK_NANOS : IDLE_NANOS);
        continue;
      }
      driving.lock();
      try {
        pump.turn(false);
      } finally {
        driving.unlock();
      }
    }
    callbacks.stop();
  }

  private CollectiveException callbackTimedOut() {
    String text =
        member.seat()
            + " timed out ("
            + settings.describe(Settings.TIMEOUT)
            + ") waiting for a future's callback, with no call under way. Check that no callback"
            + " waits for its own result, or for a future that nothing completes.";
    return closed ? new CollectiveException(text) : member.abort(Failure.Kind.TIMEOUT, text);
  }

  /**
   * Waits for the calls that the rank has left running, their callbacks, and the calls of those.
   */
  void drain() {
    await(() -> unsettled.get() == 0);
    while (!callbacks.isIdle()) {
      member.checkAlive();
      LockSupport.parkNanos(Duration.ofMillis(1).toNanos());
      await(() -> unsettled.get() == 0);
    }
  }

  @Override
  public long version() {
    return tracker.moves() + pump.needs().size();
  }

  @Override
  public Activity snapshot(boolean stalled) {
    if (!stalled) {
      return tracker.activity(null);
    }
    return tracker.activity(
        new Activity.Stall(
            ownerWaits && !otherThreadsCall && !callbacks.isBusy(),
            pump.needs().toArray(Activity.Need[]::new),
            tracker.lanes().stream().flatMap(Lane::written).toArray(Activity.Written[]::new)));
  }

  @Override
  public void wake() {
    pump.wake();
  }

  void close() {
    synchronized (this) {
      closed = true;
    }
    wake();
    driving.lock();
    try {
      pump.close(
          Objects.requireNonNullElse(
              member.failure(), Failure.of(Failure.Kind.FATAL, "The gang has ended.")));
      tracker.lanes().forEach(Lane::close);
    } finally {
      driving.unlock();
    }
    callbacks.publishQuietOnes();
    Thread thread = progress;
    if (thread != null) {
      LockSupport.unpark(thread);
      Resources.awaitEnd(thread);
    }
  }
}
