package io.sparkcollectives.internal.control.rank;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.control.protocol.ControlChannel;
import io.sparkcollectives.internal.control.protocol.ControlMessage;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankActivity;
import io.sparkcollectives.internal.control.protocol.RankReport;
import io.sparkcollectives.internal.transport.SocketStream;
import io.sparkcollectives.internal.util.Resources;
import java.io.IOException;
import java.nio.channels.Selector;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A rank's control connection and the thread that serves it. Heartbeats go on while the rank
 * computes, which is how the driver tells a busy rank from a frozen one.
 */
final class Heartbeat {
  private static final long POLL_MILLIS = 50;
  private static final Duration VERDICT_LIMIT = Duration.ofSeconds(5);

  /** How long a rank may go on computing for a gang that has failed. */
  private static final Duration STOP_GRACE = Duration.ofSeconds(1);

  /** How long a killed rank waits for the verdict, which says why the job has ended. */
  private static final Duration REASON_GRACE = Duration.ofMillis(500);

  /** The most log lines that wait to be sent. Even at the longest, they fit in one message. */
  private static final int MAX_QUEUED_LINES = 1000;

  private static final int LONGEST_LINE = 10_000;

  /** Goes with every heartbeat, so that the driver needs no timer to show it. */
  volatile ControlMessage.@Nullable Progress progress;

  final AtomicBoolean notice = new AtomicBoolean();

  private final RankIdentity identity;
  private final Thread owner = Thread.currentThread();
  private final Queue<ControlMessage> outbox = new ConcurrentLinkedQueue<>();
  private final BlockingQueue<String> lines = new LinkedBlockingQueue<>(MAX_QUEUED_LINES);
  private volatile RankActivity.@Nullable Source source;
  private volatile ControlMessage.@Nullable Verdict verdict;
  private volatile boolean closed;
  private volatile @Nullable Selector selector;
  private @Nullable Thread thread;
  private Peer @Nullable [] roster;
  private boolean returned;
  private boolean interruptedOwner;

  // Only the heartbeat thread uses these fields.
  private long reportedVersion = -1;
  private boolean reportedStall;

  Heartbeat(RankIdentity identity) {
    this.identity = identity;
  }

  void start(SocketStream stream, ControlMessage.Join join, RankActivity.Source activity) {
    source = activity;
    outbox.add(join);
    thread =
        Resources.startDaemon(
            "heartbeat-" + identity.rank(), () -> serve(new ControlChannel(stream)));
  }

  @Nullable Failure failure() {
    ControlMessage.Verdict known = verdict;
    return known == null ? null : known.failure();
  }

  Failure cancellation() {
    return Failure.of(Failure.Kind.RESTART, identity + " was cancelled.");
  }

  /** Waits for all ranks to join. The driver enforces {@code startTimeout}. */
  Peer[] awaitRoster() {
    await(() -> roster != null, Duration.ofDays(36500));
    throwIfFailed();
    return requireNonNull(roster);
  }

  void throwIfFailed() {
    Failure failure = failure();
    if (failure != null) {
      throw failure.toException(null);
    }
  }

  /** Reports a failure, waits for the verdict, and returns the gang's first failure. */
  Failure report(Failure failure) {
    if (thread != null && verdict == null) {
      reportSoon(failure);
      // The driver may need a whole heartbeatTimeout to tell a lost peer from a firewalled one.
      boolean slow = failure.kind() == Failure.Kind.UNREACHABLE;
      await(() -> false, VERDICT_LIMIT.plusMillis(slow ? identity.spec().heartbeatMillis() : 0));
    }
    setVerdict(failure);
    return Objects.requireNonNullElse(failure(), failure);
  }

  /** Reports a failure without waiting for the verdict. */
  void reportSoon(Failure failure) {
    if (source != null && verdict == null) {
      post(new ControlMessage.Fail(failure, snapshot(false)));
    }
  }

  /** Reports that the rank has returned, and waits for the verdict; false if none came in time. */
  boolean finish(RankReport report, Duration limit) {
    synchronized (this) {
      returned = true;
    }
    post(new ControlMessage.Returned(snapshot(true), report));
    await(() -> false, limit);
    return verdict != null;
  }

  /** Queues a log line, waiting while the queue is full. */
  void log(String line) {
    String cut = line.length() <= LONGEST_LINE ? line : line.substring(0, LONGEST_LINE) + " ...";
    while (!lines.offer(cut + "\n") && verdict == null && !closed) {
      wakeThread();
      await(() -> lines.remainingCapacity() > 0, Duration.ofMillis(POLL_MILLIS));
    }
  }

  private void sendLines(ControlChannel channel) throws IOException {
    List<String> waiting = new ArrayList<>();
    if (lines.drainTo(waiting) > 0) {
      channel.send(new ControlMessage.Log(String.join("", waiting)));
    }
  }

  private void sendProgress(ControlChannel channel) throws IOException {
    ControlMessage.Progress latest = progress;
    if (latest != null) {
      channel.send(latest);
    }
  }

  void wakeSource() {
    RankActivity.Source current = source;
    if (current != null) {
      current.wake();
    }
  }

  private RankActivity snapshot(boolean stalled) {
    return requireNonNull(source).snapshot(stalled);
  }

  private void post(ControlMessage message) {
    outbox.add(message);
    wakeThread();
  }

  private void wakeThread() {
    Selector current = selector;
    if (current != null) {
      current.wakeup();
    }
  }

  /** Waits for the condition or the verdict. Ignores interrupts: cancellation is a verdict too. */
  private synchronized void await(BooleanSupplier condition, Duration limit) {
    long started = System.nanoTime();
    boolean interrupted = false;
    while (verdict == null
        && !condition.getAsBoolean()
        && System.nanoTime() - started < limit.toNanos()) {
      try {
        wait(POLL_MILLIS);
      } catch (InterruptedException e) {
        interrupted = true;
      }
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
    }
  }

  private void setVerdict(@Nullable Failure failure) {
    synchronized (this) {
      if (verdict == null) {
        verdict = new ControlMessage.Verdict(failure);
      }
      notifyAll();
    }
    wakeSource();
  }

  private void serve(ControlChannel channel) {
    try (channel) {
      try (Selector own = Selector.open()) {
        selector = own;
        exchangeMessages(channel, own);
      } catch (IOException | RuntimeException | Error e) {
        channel.close();
        String text = identity + " lost its connection to the driver: " + e.getMessage() + ".";
        setVerdict(Failure.of(Failure.Kind.LOST, text));
      }
      if (failure() != null) {
        stopOwner();
      }
      sendLastLines(channel);
    } catch (IOException ignored) {
      // The connection is gone, and the rank has its verdict.
    }
  }

  /** Lines logged around a failure are the ones that the user most needs. */
  private void sendLastLines(ControlChannel channel) throws IOException {
    sendLines(channel);
    long started = System.nanoTime();
    while (!channel.flush() && System.nanoTime() - started < STOP_GRACE.toNanos()) {
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(1));
    }
  }

  private void exchangeMessages(ControlChannel channel, Selector own) throws IOException {
    long heardAt = System.nanoTime();
    long beat = heardAt;
    Long cancelledAt = null;
    while (verdict == null && !closed) {
      long now = System.nanoTime();
      for (ControlMessage message = outbox.poll(); message != null; message = outbox.poll()) {
        sendLines(channel); // Lines go first, so that they are printed before the verdict.
        sendProgress(channel);
        channel.send(message);
      }
      sendLines(channel);
      for (ControlMessage message = channel.poll(); message != null; message = channel.poll()) {
        heardAt = now;
        if (message instanceof ControlMessage.Verdict last) {
          setVerdict(last.failure());
          return;
        } else if (message instanceof ControlMessage.Roster all) {
          setRoster(all.peers());
        } else if (message instanceof ControlMessage.Notice) {
          notice.set(true);
        }
      }
      if (cancelledAt == null && identity.cancelled().getAsBoolean()) {
        cancelledAt = now;
        channel.send(new ControlMessage.Fail(cancellation(), snapshot(false)));
      }
      if (cancelledAt != null && now - cancelledAt > REASON_GRACE.toNanos()) {
        setVerdict(cancellation());
        return;
      }
      long silenceLimit = identity.spec().heartbeatMillis();
      if (now - heardAt > TimeUnit.MILLISECONDS.toNanos(silenceLimit)) {
        throw new IOException("it has been silent for " + silenceLimit + " ms (heartbeatTimeout)");
      }
      if (now - beat >= TimeUnit.MILLISECONDS.toNanos(identity.spec().beatMillis())) {
        beat = now;
        channel.send(new ControlMessage.Beat(activityToReport()));
        sendProgress(channel);
      }
      channel.flush();
      channel.watch(own, null);
      own.select(Math.min(POLL_MILLIS, identity.spec().beatMillis()));
      own.selectedKeys().clear();
    }
  }

  private synchronized void setRoster(Peer[] peers) {
    roster = peers;
    notifyAll();
  }

  /** What the next heartbeat carries. A stalled rank reports its waits once, and then null. */
  private @Nullable RankActivity activityToReport() {
    long version = requireNonNull(source).version();
    boolean stalled = version == reportedVersion;
    boolean known = stalled && reportedStall;
    reportedVersion = version;
    reportedStall = stalled;
    return known ? null : snapshot(stalled);
  }

  /** Interrupts a failed gang's rank that blocks in its own code, and so keeps its slot. */
  private synchronized void stopOwner() {
    long started = System.nanoTime();
    try {
      while (!closed && System.nanoTime() - started < STOP_GRACE.toNanos()) {
        wait(POLL_MILLIS);
      }
    } catch (InterruptedException e) {
      return;
    }
    if (!closed && !returned) {
      interruptedOwner = true;
      owner.interrupt();
    }
  }

  void close() {
    synchronized (this) {
      closed = true;
      notifyAll();
      if (interruptedOwner) {
        Thread.interrupted(); // The thread goes back to a pool.
      }
    }
    wakeThread();
    if (thread != null) {
      Resources.awaitEnd(thread);
    }
  }
}
