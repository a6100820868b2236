package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.rendezvous.Activity;
import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.rendezvous.Member;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.internal.util.Unchecked;
import java.io.IOException;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Moves all of a rank's jobs forward, one turn at a time. Only one thread at a time takes turns.
 */
final class Pump {
  private static final long SLEEP_MILLIS = 50;

  /** A reply within this time costs less than going to sleep and waking. */
  private static final long SPIN_NANOS = 50_000;

  /** What the jobs were waiting for when the rank had made this many moves. */
  private record Waits(long moves, List<Activity.Need> needs) {}

  private final Member member;
  private final Tracker tracker;
  private final Settings settings;
  private final long timeoutNanos;
  private final Consumer<Job<?>> onSettled;
  private final Selector selector;
  private final Queue<Job<?>> arrivals = new ConcurrentLinkedQueue<>();
  private final List<Lane> busy = new ArrayList<>();
  private volatile boolean sleeping;
  private volatile Waits waits = new Waits(-1, List.of());
  private long movedAt;

  Pump(Member member, Tracker tracker, Settings settings, Consumer<Job<?>> onSettled) {
    this.member = member;
    this.tracker = tracker;
    this.settings = settings;
    this.timeoutNanos = settings.get(Settings.TIMEOUT).toNanos();
    this.onSettled = onSettled;
    this.selector = Unchecked.call(Selector::open);
  }

  /** Any thread may add. */
  void add(Job<?> job) {
    arrivals.add(job);
    if (sleeping) {
      wake();
    }
  }

  void wake() {
    selector.wakeup();
  }

  /** What the jobs wait for, if none has moved since they went to sleep. Any thread may ask. */
  List<Activity.Need> needs() {
    Waits last = waits;
    return last.moves() == tracker.moves() ? last.needs() : List.of();
  }

  /** Advances every lane, or else sleeps a little. A failure settles all jobs. */
  @SuppressWarnings("ThreadPriorityCheck") // The peer may be waiting for this very core.
  void turn(boolean maySpin) {
    Job<?> current = null;
    try {
      long movesBefore = tracker.moves();
      long now = System.nanoTime();
      admit();
      Failure failure = member.failure();
      if (failure != null) {
        settleAll(failure);
        return;
      }
      for (int i = busy.size() - 1; i >= 0; i--) {
        Lane lane = busy.get(i);
        current = lane.jobs.element();
        if (advance(current, now)) {
          settle(lane.jobs.remove(), null);
          if (lane.jobs.isEmpty()) {
            busy.remove(i);
          }
        }
      }
      if (tracker.moves() != movesBefore) {
        movedAt = System.nanoTime();
      } else if (maySpin && now - movedAt < SPIN_NANOS) {
        Thread.yield();
      } else if (!busy.isEmpty()) {
        sleep(movesBefore);
      }
    } catch (Throwable e) {
      // Ours have been reported already, so this is a user's reducer, or memory.
      String where = current == null ? "A call failed on " + member.seat() : current.failedHere();
      settleAll(member.fail(Failure.thrown(Failure.Kind.FATAL, where, e)));
    }
  }

  private void admit() {
    for (Job<?> job = arrivals.poll(); job != null; job = arrivals.poll()) {
      if (job.lane.jobs.isEmpty()) {
        busy.add(job.lane);
      }
      job.lane.jobs.add(job);
    }
  }

  private boolean advance(Job<?> job, long now) {
    if (job.startedAt == 0) {
      job.startedAt = now;
    }
    long before = tracker.moves();
    if (job.advance()) {
      return true;
    }
    if (tracker.moves() != before || job.activeAt == 0) {
      job.activeAt = System.nanoTime();
    } else if (now - job.activeAt > timeoutNanos) {
      throw job.timedOut(settings.describe(Settings.TIMEOUT));
    }
    return false;
  }

  private void sleep(long moves) throws IOException {
    member.checkAlive();
    for (SelectionKey key : selector.keys()) {
      key.interestOps(0);
    }
    List<Activity.Need> needs = new ArrayList<>();
    for (Lane lane : busy) {
      lane.jobs.element().watch(selector, needs);
    }
    waits = new Waits(moves, needs);
    sleeping = true;
    if (arrivals.isEmpty()) {
      selector.select(SLEEP_MILLIS);
    }
    sleeping = false;
    selector.selectedKeys().clear();
  }

  private void settle(Job<?> job, @Nullable Failure failure) {
    if (tracker.isTracing() && failure == null) {
      tracker.trace("transfer", job.lane.name(job.call, job.number, true), job.startedAt);
    }
    tracker.moved();
    job.settle(failure);
    onSettled.accept(job);
  }

  void settleAll(Failure failure) {
    admit();
    for (Lane lane : busy) {
      lane.jobs.forEach(job -> settle(job, failure));
      lane.jobs.clear();
    }
    busy.clear();
  }

  void close() {
    Resources.closeQuietly(selector);
  }
}
