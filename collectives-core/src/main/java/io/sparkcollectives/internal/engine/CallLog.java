package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.control.protocol.RankActivity;
import io.sparkcollectives.internal.control.protocol.RankReport;
import io.sparkcollectives.internal.util.Fingerprint;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** One rank's record of its calls: for the driver's checks, the metrics and the timeline. */
public final class CallLog {
  private static final int RECENT_CALLS = 8;
  private static final int MAX_EVENTS = 200_000;

  /** A recent call. The objects are reused, so that a call allocates nothing. */
  private static final class LoggedCall {
    CallQueue queue;
    long number;
    Call call;

    LoggedCall(CallQueue queue, Call call) {
      this.queue = queue;
      this.call = call;
    }

    RankActivity.RecentCall describe() {
      String text = queue.name(call, number, true) + call.arguments();
      return new RankActivity.RecentCall(queue.sequence, number, call.fingerprint(), text);
    }
  }

  private final List<CallQueue> queues = new ArrayList<>();
  private final Queue<LoggedCall> recent = new ArrayDeque<>();
  private final @Nullable List<RankReport.Event> events;
  private final AtomicLong moves = new AtomicLong();
  private final AtomicLong sent = new AtomicLong();
  private final AtomicLong received = new AtomicLong();
  private final AtomicLong waiting = new AtomicLong();
  private final long epochNanos;
  private long calls;
  private long started = System.nanoTime();

  CallLog(boolean tracing) {
    this.events = tracing ? new ArrayList<>() : null;
    this.epochNanos = Duration.between(Instant.EPOCH, Instant.now()).toNanos() - System.nanoTime();
  }

  synchronized void start() {
    started = System.nanoTime();
  }

  synchronized void add(CallQueue queue) {
    queues.add(queue);
    moved();
  }

  synchronized List<CallQueue> queues() {
    return List.copyOf(queues);
  }

  /** Records a call, and returns its number in its queue, counting from 1. */
  synchronized long log(CallQueue queue, Call call) {
    calls++;
    queue.digest = Fingerprint.mix(queue.digest, call.fingerprint());
    LoggedCall entry =
        recent.size() == RECENT_CALLS ? recent.remove() : new LoggedCall(queue, call);
    entry.queue = queue;
    entry.call = call;
    entry.number = ++queue.count;
    recent.add(entry);
    moved();
    return queue.count;
  }

  /** Counts a sign of progress. A rank whose count stays the same has stalled. */
  void moved() {
    moves.incrementAndGet();
  }

  long moves() {
    return moves.get();
  }

  void sent(long bytes) {
    sent.addAndGet(bytes);
  }

  void received(long bytes) {
    received.addAndGet(bytes);
  }

  void waited(long since) {
    waiting.addAndGet(System.nanoTime() - since);
    trace("waiting", "waiting", since);
  }

  boolean isTracing() {
    return events != null;
  }

  /** Adds a bar from {@code since}, a nanoTime, until now. */
  public void trace(String track, String name, long since) {
    if (events != null) {
      RankReport.Event event =
          new RankReport.Event(
              track, name, (epochNanos + since) / 1000, (System.nanoTime() - since) / 1000);
      synchronized (this) {
        if (events.size() < MAX_EVENTS) {
          events.add(event);
        }
      }
    }
  }

  synchronized RankActivity activity(RankActivity.@Nullable Stall stall) {
    return new RankActivity(
        queues.stream().map(CallQueue::callCount).toArray(RankActivity.CallCount[]::new),
        recent.stream().map(LoggedCall::describe).toArray(RankActivity.RecentCall[]::new),
        stall);
  }

  public synchronized RankReport report(boolean withEvents) {
    long waited = waiting.get();
    long computed = Math.max(0, System.nanoTime() - started - waited);
    List<RankReport.Event> bars = withEvents && events != null ? events : List.of();
    return new RankReport(
        calls, sent.get(), received.get(), waited, computed, bars.toArray(RankReport.Event[]::new));
  }
}
