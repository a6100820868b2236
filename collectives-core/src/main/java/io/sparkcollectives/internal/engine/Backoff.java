package io.sparkcollectives.internal.engine;

import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * How a caller waits for a peer: it spins, then yields, and at last it sleeps.
 *
 * <p>Linux often wakes two ranks on one core, and leaves them there for tens of milliseconds while
 * another core is idle. Each message then costs a context switch, so a rank that notices it moves.
 */
final class Backoff {
  /** A peer on another core answers within this time. */
  private static final long SPIN_NANOS = 2_000;

  /** An answer within this time is not worth going to sleep and being woken for. */
  private static final long YIELD_NANOS = 1_000_000;

  /** A yield that takes longer has let another thread run. */
  private static final long SWITCH_NANOS = 1_200;

  /** A thread that keeps the core longer is not a waiting rank, and Linux will move it anyway. */
  private static final long PEER_NANOS = 500_000;

  private static final int SWITCHES_BEFORE_MOVE = 4;
  private static final long NANOS_BETWEEN_MOVES = 1_000_000;

  /** Only a JVM that has wanted to move this often spends the time to load {@link Affinity}. */
  private static final AtomicInteger MOVES_TO_SKIP = new AtomicInteger(3);

  private int switches;
  private long movedAt;

  /** Spins or yields once. Returns false if the caller should sleep instead. */
  @SuppressWarnings("ThreadPriorityCheck") // The peer may be waiting for this very core.
  boolean pause(long now, long idleNanos, boolean coreForEachRank) {
    if (idleNanos > YIELD_NANOS) {
      return false;
    }
    if (idleNanos < SPIN_NANOS && switches == 0) {
      Thread.onSpinWait();
    } else if (coreForEachRank && isTimeToMove(now)) {
      move();
      switches = 0;
      movedAt = System.nanoTime();
    } else {
      long before = System.nanoTime();
      Thread.yield();
      long took = System.nanoTime() - before;
      switches =
          took <= SWITCH_NANOS
              ? 0
              : took > PEER_NANOS ? 1 : Math.min(switches + 1, SWITCHES_BEFORE_MOVE);
    }
    return true;
  }

  /** Both ranks see the switches, so chance picks the one to move. Else both would. */
  private boolean isTimeToMove(long now) {
    return switches == SWITCHES_BEFORE_MOVE
        && now - movedAt > NANOS_BETWEEN_MOVES
        && ThreadLocalRandom.current().nextInt(8) == 0;
  }

  private static void move() {
    if (MOVES_TO_SKIP.getAndUpdate(left -> Math.max(0, left - 1)) == 0 && Affinity.LINUX != null) {
      Affinity.LINUX.leaveCore();
    }
  }
}
