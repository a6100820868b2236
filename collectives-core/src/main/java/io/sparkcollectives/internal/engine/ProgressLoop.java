package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.RankActivity;
import io.sparkcollectives.internal.control.rank.GangMember;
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
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Moves all of a rank's requests forward, a little in each turn. One thread at a time runs it. */
final class ProgressLoop {
  private static final long SLEEP_MILLIS = 50;

  /** The nap while no caller waits. It is longer, because each poll interrupts the computation. */
  private static final long BACKGROUND_NAP_MILLIS = 4;

  /** A wait must last this long before it is described for the driver. */
  private static final long STALL_NANOS = 20_000_000;

  /** What the requests were waiting for when the rank had made this many moves. */
  private record Waits(long moves, List<RankActivity.PeerWait> needs) {}

  private final GangMember member;
  private final CallLog callLog;
  private final long timeoutNanos;
  private final Consumer<Request<?>> onSettled;
  private final Selector selector;
  private final Queue<Request<?>> arrivals = new ArrayDeque<>();
  private final List<Link> watched = new ArrayList<>();
  private volatile boolean hasArrivals;
  private final List<CallQueue> busy = new ArrayList<>();
  private volatile boolean sleeping;
  private volatile Waits waits = new Waits(-1, List.of());
  private final Backoff backoff = new Backoff();
  private long movedAt;
  private long added;
  private @Nullable Failure ended;

  ProgressLoop(GangMember member, CallLog callLog, Consumer<Request<?>> onSettled) {
    this.member = member;
    this.callLog = callLog;
    this.timeoutNanos = member.timeoutNanos();
    this.onSettled = onSettled;
    this.selector = Unchecked.call(Selector::open);
  }

  /** Submits a request, from any thread. */
  void add(Request<?> request) {
    synchronized (arrivals) {
      request.order = ++added;
      arrivals.add(request);
      hasArrivals = true;
    }
    wakeIfAsleep();
  }

  /** Adds requests that do not wait for each other, whatever memory they share. */
  void addAll(List<Request<?>> requests) {
    synchronized (arrivals) {
      added++;
      requests.forEach(request -> request.order = added);
      arrivals.addAll(requests);
      hasArrivals = true;
    }
    wakeIfAsleep();
  }

  void wakeIfAsleep() {
    if (sleeping) {
      wake();
    }
  }

  void wake() {
    selector.wakeup();
  }

  /** What the requests wait for, if none has moved since they went to sleep. Any thread may ask. */
  List<RankActivity.PeerWait> needs() {
    Waits last = waits;
    return last.moves() == callLog.moves() ? last.needs() : List.of();
  }

  /** Advances every queue, or else sleeps a little. A failure settles all requests. */
  void turn(boolean awaited) {
    Request<?> current = null;
    try {
      long movesBefore = callLog.moves();
      long now = System.nanoTime();
      admit();
      // A call that another thread began as the gang ended must not touch the links' memory.
      Failure failure = ended != null ? ended : member.failure();
      if (failure != null) {
        settleAll(failure);
        return;
      }
      for (int i = busy.size() - 1; i >= 0; i--) {
        CallQueue queue = busy.get(i);
        current = queue.requests.element();
        if (advance(current, now)) {
          settle(queue.requests.remove(), null);
          if (queue.requests.isEmpty()) {
            busy.remove(i);
          }
        }
      }
      if (callLog.moves() != movesBefore) {
        movedAt = now;
      } else if (!busy.isEmpty()) {
        boolean spins = isWorthSpinning(now) && awaited;
        if (!spins || !backoff.pause(now, now - movedAt, member.hasCoreForEachRank())) {
          sleep(movesBefore, now - movedAt, awaited ? 1 : BACKGROUND_NAP_MILLIS);
        }
      }
    } catch (Throwable e) {
      // Our own failures have been reported already, so this is a user's reducer, or memory.
      String where =
          current == null ? "A call failed on " + member.identity() : current.failedHere();
      settleAll(member.fail(Failure.thrown(Failure.Kind.FATAL, where, e)));
    }
  }

  private void admit() {
    if (!hasArrivals) {
      return;
    }
    synchronized (arrivals) {
      for (Request<?> request = arrivals.poll(); request != null; request = arrivals.poll()) {
        if (request.queue.requests.isEmpty()) {
          busy.add(request.queue);
        }
        request.queue.requests.add(request);
      }
      hasArrivals = false;
    }
  }

  private boolean advance(Request<?> request, long now) {
    if (request.startedAt == 0) {
      if (request.blockedBy == null || request.blockedBy.getAsBoolean()) {
        request.blockedBy = earlierOnSameMemory(request);
      }
      if (request.blockedBy != null) {
        return false; // The earlier request's deadline serves for both.
      }
      request.startedAt = now;
    }
    long before = callLog.moves();
    if (request.advance()) {
      return true;
    }
    if (callLog.moves() != before) {
      // Counted from the next turn, because a reducer may have taken long in this one.
      request.activeAt = 0;
    } else if (request.activeAt == 0) {
      request.activeAt = now;
    } else if (now - request.activeAt > timeoutNanos) {
      throw request.timedOut();
    }
    return false;
  }

  private @Nullable Request<?> earlierOnSameMemory(Request<?> request) {
    for (int i = 0; i < busy.size(); i++) {
      if (busy.get(i).requests.element().order >= request.order) {
        continue;
      }
      for (Request<?> other : busy.get(i).requests) {
        if (other.order >= request.order) {
          break;
        }
        if (other.access.conflictsWith(request.access)) {
          return other;
        }
      }
    }
    return null;
  }

  /** Asks every step, with no short circuit, because the sockets measure their rates here. */
  private boolean isWorthSpinning(long now) {
    boolean worth = false;
    for (int i = 0; i < busy.size(); i++) {
      List<ActiveStep> steps = busy.get(i).requests.element().active;
      for (int j = 0; j < steps.size(); j++) {
        worth |= steps.get(j).isWorthSpinning(now);
      }
    }
    return worth;
  }

  private void sleep(long moves, long idleNanos, long longestNap) throws IOException {
    member.checkAlive();
    if (idleNanos > STALL_NANOS) {
      Stream<ActiveStep> steps =
          busy.stream().flatMap(queue -> queue.requests.element().active.stream());
      waits = new Waits(moves, steps.flatMap(ActiveStep::needs).toList());
    }
    long millis = SLEEP_MILLIS;
    for (int i = 0; i < busy.size(); i++) {
      for (ActiveStep step : busy.get(i).requests.element().active) {
        millis = Math.min(millis, step.watch(selector, watched, longestNap));
      }
    }
    sleeping = true;
    if (millis > 0 && !hasArrivals) {
      selector.select(key -> {}, millis);
    }
    sleeping = false;
    while (!watched.isEmpty()) {
      watched.remove(watched.size() - 1).unwatch(selector);
    }
  }

  private void settle(Request<?> request, @Nullable Failure failure) {
    if (callLog.isTracing() && failure == null && request.number > 0) {
      callLog.trace(
          "transfer", request.queue.name(request.call, request.number, true), request.startedAt);
    }
    callLog.moved();
    request.settle(failure);
    onSettled.accept(request);
  }

  private void settleAll(Failure failure) {
    admit();
    for (CallQueue queue : busy) {
      queue.requests.forEach(request -> settle(request, failure));
      queue.requests.clear();
    }
    busy.clear();
  }

  void close(Failure reason) {
    ended = reason;
    settleAll(reason);
    Resources.closeQuietly(selector);
  }
}
