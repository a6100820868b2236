package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.rendezvous.Activity;
import io.sparkcollectives.internal.rendezvous.Report;
import io.sparkcollectives.internal.util.Fingerprint;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * One rank's record of its calls: for the driver's comparison, for metrics and for the timeline.
 */
public final class Tracker {
  private static final int RECENT_CALLS = 8;
  private static final int MAX_EVENTS = 200_000;

  /** Reused, so that a call allocates nothing. */
  private static final class Logged {
    Lane lane;
    long number;
    Call call;

    Logged(Lane lane, Call call) {
      this.lane = lane;
      this.call = call;
    }
  }

  private final List<Lane> lanes = new ArrayList<>();
  private final Queue<Logged> recent = new ArrayDeque<>();
  private final @Nullable List<Report.Event> events;
  private final AtomicLong moves = new AtomicLong();
  private final AtomicLong sent = new AtomicLong();
  private final AtomicLong received = new AtomicLong();
  private final AtomicLong waiting = new AtomicLong();
  private final long epochNanos;
  private long calls;
  private long started = System.nanoTime();

  Tracker(boolean tracing) {
    this.events = tracing ? new ArrayList<>() : null;
    this.epochNanos = Duration.between(Instant.EPOCH, Instant.now()).toNanos() - System.nanoTime();
  }

  synchronized void start() {
    started = System.nanoTime();
  }

  synchronized void add(Lane lane) {
    lanes.add(lane);
    moved();
  }

  synchronized List<Lane> lanes() {
    return List.copyOf(lanes);
  }

  /** Gives the call's number in its lane, counting from 1. */
  synchronized long log(Lane lane, Call call) {
    calls++;
    lane.digest = Fingerprint.mix(lane.digest, call.fingerprint());
    Logged entry = recent.size() == RECENT_CALLS ? recent.remove() : new Logged(lane, call);
    entry.lane = lane;
    entry.call = call;
    entry.number = ++lane.count;
    recent.add(entry);
    moved();
    return lane.count;
  }

  /** Notes that something has changed; a rank on which nothing does has stalled. */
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
      Report.Event event =
          new Report.Event(
              track, name, (epochNanos + since) / 1000, (System.nanoTime() - since) / 1000);
      synchronized (this) {
        if (events.size() < MAX_EVENTS) {
          events.add(event);
        }
      }
    }
  }

  synchronized Activity activity(Activity.@Nullable Stall stall) {
    return new Activity(
        lanes.stream()
            .map(
                lane ->
                    new Activity.Tally(lane.sequence(), lane.isSending(), lane.count, lane.digest))
            .toArray(Activity.Tally[]::new),
        recent.stream()
            .map(
                each ->
                    new Activity.Entry(
                        each.lane.sequence(),
                        each.number,
                        each.call.fingerprint(),
                        each.lane.name(each.call, each.number, true) + each.call.arguments()))
            .toArray(Activity.Entry[]::new),
        stall);
  }

  public synchronized Report report(boolean withEvents) {
    long waited = waiting.get();
    return new Report(
        calls,
        sent.get(),
        received.get(),
        waited,
        Math.max(0, System.nanoTime() - started - waited),
        withEvents && events != null ? events.toArray(Report.Event[]::new) : new Report.Event[0]);
  }
}
