package io.sparkcollectives.internal.engine;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.rendezvous.Activity;
import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.rendezvous.Member;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.internal.util.Resources;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Runs a rank's calls. A thread that waits for a call drives all of them itself; while none waits,
 * one progress thread does, which starts with the first non-blocking call.
 */
public final class Engine implements Activity.Source {
  private final Member member;
  private final Tracker tracker;
  private final Pump pump;
  private final int segmentBytes;
  private final int socketBufferBytes;
  private final Thread owner = Thread.currentThread();
  private final ReentrantLock driving = new ReentrantLock(true);
  private final AtomicInteger unsettled = new AtomicInteger();
  private final AtomicInteger waiters = new AtomicInteger();
  private final Queue<Job<?>> unpublished = new ConcurrentLinkedQueue<>();
  private volatile @Nullable Thread progress;
  private volatile boolean publishing;
  private volatile boolean ownerWaits;
  private volatile boolean otherThreadsCall;
  private volatile boolean closed;

  Engine(Member member, Tracker tracker, Settings settings) {
    this.member = member;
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
    return run(new Job<>(member, tracker, segmentBytes, lane, (Work.Phase<R>) work, false));
  }

  /** A job that can be run any number of times. The work must have one phase. */
  public <R> Job<R> repeatable(Lane lane, Work<R> work) {
    return new Job<>(member, tracker, segmentBytes, lane, (Work.Phase<R>) work, true);
  }

  public <R> R run(Job<R> job) {
    pump.add(begin(job));
    await(job);
    return job.result();
  }

  /** Runs jobs of several lanes at once. */
  public void runAll(List<Lane> lanes, List<? extends Work<?>> works) {
    List<Job<?>> jobs = new ArrayList<>();
    for (int i = 0; i < lanes.size(); i++) {
      jobs.add(newJob(lanes.get(i), works.get(i)));
      pump.add(jobs.get(i));
    }
    for (Job<?> job : jobs) {
      await(job);
      job.result();
    }
  }

  public <R> CompletableFuture<R> start(Lane lane, Work<R> work) {
    Job<R> job = newJob(lane, work);
    CompletableFuture<R> future = new Pending<>(() -> finish(job));
    job.future = future;
    pump.add(job);
    LockSupport.unpark(progressThread());
    return future;
  }

  /** A future for all of the given ones, which this engine has started. */
  public CompletableFuture<Void> allOf(List<CompletableFuture<?>> futures) {
    CompletableFuture<Void> all =
        new Pending<>(() -> futures.forEach(future -> ((Pending<?>) future).drive()));
    var unused =
        CompletableFuture.allOf(futures.toArray(CompletableFuture<?>[]::new))
            .whenComplete(
                (nothing, error) -> {
                  if (error == null) {
                    all.complete(null);
                  } else {
                    all.completeExceptionally(Objects.requireNonNullElse(error.getCause(), error));
                  }
                });
    return all;
  }

  private void finish(Job<?> job) {
    await(job);
    job.publish();
  }

  private <R> Job<R> newJob(Lane lane, Work<R> work) {
    return begin(new Job<>(member, tracker, segmentBytes, lane, (Work.Phase<R>) work, false));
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
      unpublished.add(job);
      LockSupport.unpark(progress);
    }
    unsettled.decrementAndGet();
  }

  private void await(BooleanSupplier done) {
    if (done.getAsBoolean()) {
      return;
    }
    long since = System.nanoTime();
    boolean isOwner = Thread.currentThread().equals(owner);
    waiters.incrementAndGet();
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

  private synchronized Thread progressThread() {
    Thread thread = progress;
    if (thread == null) {
      thread = Resources.startDaemon("progress-" + member.seat().rank(), this::serve);
      progress = thread;
    }
    return thread;
  }

  /** Completes futures outside the lock, so that their callbacks may make calls of their own. */
  private void serve() {
    while (!closed) {
      publishing = true;
      publish();
      publishing = false;
      if (waiters.get() > 0 || unsettled.get() == 0) {
        LockSupport.parkNanos(Duration.ofMillis(50).toNanos());
        continue;
      }
      driving.lock();
      try {
        pump.turn(false);
      } finally {
        driving.unlock();
      }
    }
  }

  private void publish() {
    for (Job<?> job = unpublished.poll(); job != null; job = unpublished.poll()) {
      job.publish();
    }
  }

  /** Waits for the non-blocking calls that the rank has left running. */
  void drain() {
    await(() -> unsettled.get() == 0);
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
            ownerWaits && !otherThreadsCall && !publishing,
            pump.needs().toArray(Activity.Need[]::new),
            tracker.lanes().stream().flatMap(Lane::written).toArray(Activity.Written[]::new)));
  }

  @Override
  public void wake() {
    pump.wake();
  }

  void close() {
    closed = true;
    wake();
    Thread thread = progress;
    if (thread != null) {
      LockSupport.unpark(thread);
      Resources.awaitEnd(thread);
    }
    driving.lock();
    try {
      pump.close(
          Objects.requireNonNullElse(
              member.failure(), Failure.of(Failure.Kind.FATAL, "The gang has ended.")));
      tracker.lanes().forEach(Lane::close);
    } finally {
      driving.unlock();
    }
    publish();
  }
}
