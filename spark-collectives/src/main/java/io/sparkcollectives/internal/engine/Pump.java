package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.rendezvous.Activity;
import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.rendezvous.Member;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.internal.util.Unchecked;
import java.io.IOException;
import java.nio.channels.Selector;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Moves all of a rank's jobs forward, one turn at a time. Only one thread at a time takes turns.
 */
final class Pump {
  private static final long SLEEP_MILLIS = 50;

  /** Only a wait as long as this is described for the driver. */
  private static final long STALL_NANOS = 20_000_000;

  /** What the jobs were waiting for when the rank had made this many moves. */
  private record Waits(long moves, List<Activity.Need> needs) {}

  private final Member member;
  private final Tracker tracker;
  private final Settings settings;
  private final long timeoutNanos;
  private final Consumer<Job<?>> onSettled;
  private final Selector selector;
  private final Queue<Job<?>> arrivals = new ArrayDeque<>();
  private final List<Link> watched = new ArrayList<>();
  private volatile boolean hasArrivals;
  private final List<Lane> busy = new ArrayList<>();
  private volatile boolean sleeping;
  private volatile Waits waits = new Waits(-1, List.of());
  private final Patience patience = new Patience();
  private long movedAt;
  private long added;
  private @Nullable Failure ended;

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
    synchronized (arrivals) {
      job.order = ++added;
      arrivals.add(job);
      hasArrivals = true;
    }
    wakeIfAsleep();
  }

  /** Adds jobs that do not wait for each other, whatever memory they share. */
  void addAll(List<? extends Job<?>> jobs) {
    synchronized (arrivals) {
      added++;
      jobs.forEach(job -> job.order = added);
      arrivals.addAll(jobs);
      hasArrivals = true;
    }
    wakeIfAsleep();
  }

  private void wakeIfAsleep() {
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
  void turn(boolean maySpin) {
    Job<?> current = null;
    try {
      long movesBefore = tracker.moves();
      long now = System.nanoTime();
      admit();
      // A call that another thread began as the gang ended must not touch the links' memory.
      Failure failure = ended != null ? ended : member.failure();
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
        movedAt = now;
      } else if (!busy.isEmpty()
          && !(maySpin && patience.pause(now, now - movedAt, member.hasCoreForEachRank()))) {
        sleep(movesBefore, now - movedAt);
      }
    } catch (Throwable e) {
      // Ours have been reported already, so this is a user's reducer, or memory.
      String where = current == null ? "A call failed on " + member.seat() : current.failedHere();
      settleAll(member.fail(Failure.thrown(Failure.Kind.FATAL, where, e)));
    }
  }

  private void admit() {
    if (!hasArrivals) {
      return;
    }
    synchronized (arrivals) {
      for (Job<?> job = arrivals.poll(); job != null; job = arrivals.poll()) {
        if (job.lane.jobs.isEmpty()) {
          busy.add(job.lane);
        }
        job.lane.jobs.add(job);
      }
      hasArrivals = false;
    }
  }

  private boolean advance(Job<?> job, long now) {
    if (job.startedAt == 0) {
      if (job.heldBy == null || job.heldBy.getAsBoolean()) {
        job.heldBy = earlierOnSameMemory(job);
      }
      if (job.heldBy != null) {
        return false; // The other's deadline serves for both.
      }
      job.startedAt = now;
    }
    long before = tracker.moves();
    if (job.advance()) {
      return true;
    }
    if (tracker.moves() != before) {
      // Counted from the next turn, because a reducer may have taken long in this one.
      job.activeAt = 0;
    } else if (job.activeAt == 0) {
      job.activeAt = now;
    } else if (now - job.activeAt > timeoutNanos) {
      throw job.timedOut(settings.describe(Settings.TIMEOUT));
    }
    return false;
  }

  private @Nullable Job<?> earlierOnSameMemory(Job<?> job) {
    for (int i = 0; i < busy.size(); i++) {
      if (busy.get(i).jobs.element().order >= job.order) {
        continue;
      }
      for (Job<?> other : busy.get(i).jobs) {
        if (other.order >= job.order) {
          break;
        }
        if (other.footprint.conflictsWith(job.footprint)) {
          return other;
        }
      }
    }
    return null;
  }

  private void sleep(long moves, long idleNanos) throws IOException {
    member.checkAlive();
    if (idleNanos > STALL_NANOS) {
      waits =
          new Waits(
              moves,
              busy.stream()
                  .map(lane -> lane.jobs.element())
                  .filter(job -> job.heldBy == null)
                  .flatMap(job -> job.move().needs())
                  .toList());
    }
    boolean ready = false;
    for (int i = 0; i < busy.size(); i++) {
      Job<?> job = busy.get(i).jobs.element();
      ready |= job.heldBy == null && job.move().watch(selector, watched);
    }
    sleeping = true;
    if (!ready && !hasArrivals) {
      selector.select(key -> {}, SLEEP_MILLIS);
    }
    sleeping = false;
    while (!watched.isEmpty()) {
      watched.remove(watched.size() - 1).unwatch(selector);
    }
  }

  private void settle(Job<?> job, @Nullable Failure failure) {
    if (tracker.isTracing() && failure == null && job.number > 0) {
      tracker.trace("transfer", job.lane.name(job.call, job.number, true), job.startedAt);
    }
    tracker.moved();
    job.settle(failure);
    onSettled.accept(job);
  }

  private void settleAll(Failure failure) {
    admit();
    for (Lane lane : busy) {
      lane.jobs.forEach(job -> settle(job, failure));
      lane.jobs.clear();
    }
    busy.clear();
  }

  void close(Failure reason) {
    ended = reason;
    settleAll(reason);
    Resources.closeQuietly(selector);
  }
}
