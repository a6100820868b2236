package io.sparkcollectives.internal.engine;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.RankActivity;
import io.sparkcollectives.internal.control.protocol.RankActivity.BytesWritten;
import io.sparkcollectives.internal.control.protocol.RankActivity.PeerWait;
import io.sparkcollectives.internal.control.protocol.RankActivity.Stall;
import io.sparkcollectives.internal.control.rank.GangMember;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.PeerFiles;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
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
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Runs a rank's calls. A thread that waits for a call drives all of them itself. While no thread
 * waits, a progress thread does. It starts with the first non-blocking call, and runs no callbacks.
 */
public final class Engine implements RankActivity.Source {
  private static final long CHECK_NANOS = Duration.ofMillis(10).toNanos();
  private static final long IDLE_NANOS = Duration.ofMillis(50).toNanos();

  /** A call that is joined this soon has gained nothing from the progress thread. */
  private static final long AT_ONCE_NANOS = 20_000;

  private static final long POLL_NANOS = Duration.ofMillis(1).toNanos();

  final GangMember member;
  final CallLog callLog;
  final Callbacks callbacks;
  final PeerFiles peerFiles = new PeerFiles();
  final int segmentBytes;
  final int socketBufferBytes;
  private final ProgressLoop loop;
  private volatile Thread owner = Thread.currentThread();
  private final ReentrantLock driving = new ReentrantLock(true);
  private final AtomicInteger unsettled = new AtomicInteger();
  private final AtomicInteger waiters = new AtomicInteger();
  private volatile @Nullable Thread progress;
  private volatile long launchedAt;
  private volatile boolean joinedAtOnce;

  /** Whether the progress thread will look for calls within {@link #POLL_NANOS} by itself. */
  private volatile boolean polling;

  private volatile boolean ownerWaits;
  private volatile boolean otherThreadsCall;
  private volatile boolean closed;

  Engine(GangMember member, Settings settings) {
    this.member = member;
    this.callbacks = new Callbacks("callbacks-" + member.identity().rank());
    this.callLog = new CallLog(settings.get(CoreSettings.TRACE).isPresent());
    this.segmentBytes = settings.get(CoreSettings.SEGMENT_BYTES);
    this.socketBufferBytes = settings.get(CoreSettings.SOCKET_BUFFER_BYTES);
    this.loop = new ProgressLoop(member, callLog, this::settled);
  }

  /** Makes the calling thread the rank's own, whose waits count in the detection of deadlocks. */
  public void adoptThread() {
    owner = Thread.currentThread();
  }

  /** Makes a queue for a communicator. {@code members} holds its ranks' numbers in the gang. */
  public CallQueue newQueue(RankActivity.Sequence sequence, boolean sending, int[] members) {
    CallQueue queue = new CallQueue(this, sequence, sending, members);
    callLog.add(queue);
    return queue;
  }

  /** Runs a request to its end, driving the engine on the calling thread. */
  public <R> R run(Request<R> request) {
    loop.add(begin(request));
    await(request);
    callbacks.publishThoseWithoutCallbacks();
    return request.result();
  }

  /** Runs requests of several queues at once. */
  public void runAll(List<Request<?>> requests) {
    requests.forEach(this::begin);
    loop.addAll(requests);
    requests.forEach(this::await);
    callbacks.publishThoseWithoutCallbacks();
    requests.forEach(Request::result);
  }

  /** Waits for earlier calls on this queue or memory. For a call that runs outside the engine. */
  public void awaitTurn(CallQueue queue, MemoryAccess access) {
    if (unsettled.get() > 0) {
      CallPlan<Boolean> nothing =
          new CallPlan.Start<>(Call.of(CallKind.BARRIER), access, () -> new CallPlan.Done<>(true));
      Request<Boolean> turn = new Request<>(this, queue, nothing, false);
      unsettled.incrementAndGet();
      loop.add(turn);
      await(turn);
      turn.result();
    }
  }

  /**
   * Whether a send has begun to arrive for an idle queue of receives. The lock keeps its link open.
   */
  public synchronized boolean hasArrived(CallQueue receives) {
    try {
      Link link = closed ? null : receives.link(receives.sequence.from());
      return link != null && link.hasArrived();
    } catch (IOException e) {
      return true; // The receive meets the same error, and reports it.
    }
  }

  public <R> CompletableFuture<R> start(Request<R> request) {
    return launch(List.of(request), request::result);
  }

  /** Starts requests of several queues at once. */
  public CompletableFuture<Void> startAll(List<Request<?>> requests) {
    return requests.isEmpty()
        ? CompletableFuture.completedFuture(null)
        : launch(requests, () -> null);
  }

  /** Holds the lock of {@link #close}, so that no future is left that nobody completes. */
  private synchronized <R> CompletableFuture<R> launch(
      List<Request<?>> requests, Supplier<@Nullable R> value) {
    CallFuture<R> future = new CallFuture<>(this, requests, value);
    for (Request<?> request : requests) {
      begin(request).future = future;
    }
    callbacks.expect();
    loop.addAll(requests);
    if (progress == null) {
      progress = Resources.startDaemon("progress-" + member.identity().rank(), this::serve);
    }
    // Waking a thread takes longer than a small call, which may be joined at once like the last.
    if (!(joinedAtOnce && polling)) {
      LockSupport.unpark(progress);
    }
    joinedAtOnce = false;
    launchedAt = System.nanoTime();
    return future;
  }

  private <R> Request<R> begin(Request<R> request) {
    if (closed) {
      throw new CollectiveException(
          "The gang has ended. A communicator works only inside the function that was given it.");
    }
    if (!Thread.currentThread().equals(owner)) {
      otherThreadsCall = true;
    }
    unsettled.incrementAndGet();
    request.begin();
    return request;
  }

  private void settled(Request<?> request) {
    if (request.future != null) {
      request.future.requestSettled();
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
    if (since - launchedAt < AT_ONCE_NANOS) {
      joinedAtOnce = true;
    }
    boolean isOwner = Thread.currentThread().equals(owner);
    waiters.incrementAndGet();
    callbacks.inCall(true);
    if (isOwner) {
      ownerWaits = true;
      callLog.moved();
    }
    try {
      loop.wakeIfAsleep(); // The progress thread may be in a long nap.
      while (!done.getAsBoolean()) {
        if (tryToDrive()) {
          try {
            if (!done.getAsBoolean()) {
              loop.turn(true);
            }
          } finally {
            driving.unlock();
          }
        }
      }
    } finally {
      if (isOwner) {
        ownerWaits = false;
        callLog.moved();
        callLog.waited(since);
      }
      callbacks.inCall(false);
      waiters.decrementAndGet();
      if (unsettled.get() > 0) {
        LockSupport.unpark(progress);
      }
    }
  }

  /** Tries to become the driving thread. That one serves all, so others only retry now and then. */
  private boolean tryToDrive() {
    try {
      return driving.tryLock() || driving.tryLock(1, TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      return false;
    }
  }

  /** The progress thread. It outlives the gang while callbacks run, to enforce their deadline. */
  private void serve() {
    long timeoutNanos = member.timeoutNanos();
    long checkedAt = System.nanoTime();
    long activeAt = checkedAt;
    long moves = -1;
    while (!closed || !callbacks.isIdle()) {
      long now = System.nanoTime();
      if (now - checkedAt > CHECK_NANOS) {
        checkedAt = now;
        callbacks.check();
        // A call that is under way has a deadline of its own.
        if (unsettled.get() > 0 || callLog.moves() != moves) {
          moves = callLog.moves();
          activeAt = now;
        } else if (now - activeAt > timeoutNanos && callbacks.hasWaitedLongerThan(timeoutNanos)) {
          callbacks.giveUp(callbackTimedOut());
        }
      }
      polling = now - launchedAt < POLL_NANOS;
      if (closed || waiters.get() > 0 || unsettled.get() == 0) {
        LockSupport.parkNanos(
            polling ? POLL_NANOS : closed || callbacks.isBusy() ? CHECK_NANOS : IDLE_NANOS);
        continue;
      }
      driving.lock();
      try {
        loop.turn(false);
      } finally {
        driving.unlock();
      }
    }
    callbacks.stop();
  }

  private CollectiveException callbackTimedOut() {
    String what =
        "a future's callback, with no call under way. Check that no callback waits for its own"
            + " result, or for a future that nothing completes";
    String text = member.timeoutText(member.identity().toString(), what);
    return closed ? new CollectiveException(text) : member.abort(Failure.Kind.TIMEOUT, text);
  }

  /** Waits for the rank's pending calls, their callbacks, and the calls that those make. */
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
    return callLog.moves() + loop.needs().size();
  }

  @Override
  public RankActivity snapshot(boolean stalled) {
    if (!stalled) {
      return callLog.activity(null);
    }
    boolean blocked = ownerWaits && !otherThreadsCall && !callbacks.isBusy();
    Stream<BytesWritten> written = callLog.queues().stream().flatMap(CallQueue::written);
    PeerWait[] waits = loop.needs().toArray(PeerWait[]::new);
    return callLog.activity(new Stall(blocked, waits, written.toArray(BytesWritten[]::new)));
  }

  @Override
  public void wake() {
    loop.wake();
  }

  void close() {
    synchronized (this) {
      closed = true;
    }
    wake();
    driving.lock();
    try {
      loop.close(
          Objects.requireNonNullElse(
              member.failure(), Failure.of(Failure.Kind.FATAL, "The gang has ended.")));
      callLog.queues().forEach(CallQueue::close);
      peerFiles.close();
    } finally {
      driving.unlock();
    }
    callbacks.publishThoseWithoutCallbacks();
    Thread thread = progress;
    if (thread != null) {
      LockSupport.unpark(thread);
      Resources.awaitEnd(thread);
    }
  }
}
