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
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * A rank's control connection and the thread that serves it. It goes on while the rank computes,
 * which is how the driver tells a busy rank from a frozen one.
 */
final class Heartbeat {
  private static final long POLL_MILLIS = 50;
  private static final Duration VERDICT_LIMIT = Duration.ofSeconds(5);

  /** How long a rank may go on computing for a gang that has failed. */
  private static final Duration STOP_GRACE = Duration.ofSeconds(1);

  /** Spark's kill may overtake the verdict that says why the job has ended. */
  private static final Duration REASON_GRACE = Duration.ofMillis(500);

  /** So many wait for the next poll, and even the longest fit in one message. */
  private static final int WAITING_LINES = 1000;

  private static final int LONGEST_LINE = 10_000;

  private final RankIdentity identity;
  private final Thread owner = Thread.currentThread();
  private final Queue<ControlMessage> outbox = new ConcurrentLinkedQueue<>();
  private final BlockingQueue<String> lines = new LinkedBlockingQueue<>(WAITING_LINES);
  private volatile RankActivity.@Nullable Source source;
  private volatile ControlMessage.@Nullable Verdict verdict;
  private volatile boolean closed;
  private volatile @Nullable Selector selector;
  private @Nullable Thread thread;
  private Peer @Nullable [] roster;
  private boolean returned;
  private boolean interruptedOwner;

  // Used by the connection's thread alone.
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

  /** The driver keeps the deadline for meeting, and its own silence has one too. */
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

  Failure report(Failure failure) {
    if (thread != null && verdict == null) {
      post(new ControlMessage.Fail(failure, snapshot(false)));
      // The driver may need all its patience to tell a lost peer from a hidden one.
      boolean slow = failure.kind() == Failure.Kind.UNREACHABLE;
      await(() -> false, VERDICT_LIMIT.plusMillis(slow ? identity.spec().heartbeatMillis() : 0));
    }
    decide(failure);
    return Objects.requireNonNullElse(failure(), failure);
  }

  /** Does not wait for the verdict. */
  void reportSoon(Failure failure) {
    if (source != null && verdict == null) {
      post(new ControlMessage.Fail(failure, snapshot(false)));
    }
  }

  /** False if no verdict came in time. */
  boolean finish(RankReport report, Duration limit) {
    synchronized (this) {
      returned = true;
    }
    post(new ControlMessage.Done(snapshot(true), report));
    await(() -> false, limit);
    return verdict != null;
  }

  /** Waits while the rank logs faster than its lines are sent. */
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

  /** Waits through interrupts: cancellation reaches it as a verdict. */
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

  private void decide(@Nullable Failure failure) {
    synchronized (this) {
      if (verdict == null) {
        verdict = new ControlMessage.Verdict(failure);
      }
      notifyAll();
    }
    wakeSource();
  }

  private void serve(ControlChannel channel) {
    boolean stopped = false;
    try (channel;
        Selector own = Selector.open()) {
      selector = own;
      converse(channel, own);
      stopped = true;
      stopOwnerIfFailed();
      sendLastLines(channel);
    } catch (IOException | RuntimeException | Error e) {
      String text = identity + " lost its connection to the driver: " + e.getMessage() + ".";
      decide(Failure.of(Failure.Kind.LOST, text));
      if (!stopped) {
        stopOwnerIfFailed();
      }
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

  private void converse(ControlChannel channel, Selector own) throws IOException {
    long heard = System.nanoTime();
    long beat = heard;
    Long cancelledAt = null;
    while (verdict == null && !closed) {
      long now = System.nanoTime();
      for (ControlMessage message = outbox.poll(); message != null; message = outbox.poll()) {
        sendLines(channel); // The driver hears nothing after a rank's last message.
        channel.send(message);
      }
      sendLines(channel);
      for (ControlMessage message = channel.poll(); message != null; message = channel.poll()) {
        heard = now;
        if (message instanceof ControlMessage.Verdict last) {
          decide(last.failure());
          return;
        } else if (message instanceof ControlMessage.Roster all) {
          meet(all.peers());
        }
      }
      if (cancelledAt == null && identity.cancelled().getAsBoolean()) {
        cancelledAt = now;
        channel.send(new ControlMessage.Fail(cancellation(), snapshot(false)));
      }
      if (cancelledAt != null && now - cancelledAt > REASON_GRACE.toNanos()) {
        decide(cancellation());
        return;
      }
      long silenceLimit = identity.spec().heartbeatMillis();
      if (now - heard > TimeUnit.MILLISECONDS.toNanos(silenceLimit)) {
        throw new IOException("it has been silent for " + silenceLimit + " ms (heartbeatTimeout)");
      }
      if (now - beat >= TimeUnit.MILLISECONDS.toNanos(identity.spec().beatMillis())) {
        beat = now;
        channel.send(new ControlMessage.Beat(news()));
      }
      channel.flush();
      channel.watch(own, null);
      own.select(Math.min(POLL_MILLIS, identity.spec().beatMillis()));
      own.selectedKeys().clear();
    }
  }

  private synchronized void meet(Peer[] peers) {
    roster = peers;
    notifyAll();
  }

  /** A busy rank reports its calls; a stalled one, once, also what it waits for. */
  private @Nullable RankActivity news() {
    long version = requireNonNull(source).version();
    boolean stalled = version == reportedVersion;
    boolean known = stalled && reportedStall;
    reportedVersion = version;
    reportedStall = stalled;
    return known ? null : snapshot(stalled);
  }

  /** A rank that sleeps or blocks in its own code would otherwise keep its slot. */
  private synchronized void stopOwnerIfFailed() {
    if (failure() == null) {
      return;
    }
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
