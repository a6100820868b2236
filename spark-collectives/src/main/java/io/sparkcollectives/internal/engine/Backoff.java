package io.sparkcollectives.internal.engine;

import java.util.concurrent.locks.LockSupport;

/** How a caller waits for a peer: it spins, then offers its core, and at last it sleeps. */
final class Backoff {
  /** A peer on another core answers within this time. */
  private static final long SPIN_NANOS = 2_000;

  /** An answer within this time is not worth going to sleep and being woken for. */
  private static final long YIELD_NANOS = 1_000_000;

  /** A yield that takes longer has let another thread run. */
  private static final long SWITCH_NANOS = 1_200;

  private static final int SWITCHES_BEFORE_NAP = 4;
  private static final long NANOS_BETWEEN_NAPS = 2_000_000;

  private int switches;
  private long nappedAt;

  /** Passes a little time; false once the caller should sleep instead. */
  @SuppressWarnings("ThreadPriorityCheck") // The peer may be waiting for this very core.
  boolean pause(long now, long idleNanos, boolean coreForEachRank) {
    if (idleNanos > YIELD_NANOS) {
      return false;
    }
    if (idleNanos < SPIN_NANOS && switches == 0) {
      Thread.onSpinWait();
    } else if (switches >= SWITCHES_BEFORE_NAP
        && coreForEachRank
        && now - nappedAt > NANOS_BETWEEN_NAPS) {
      // Java cannot pin threads, and Linux leaves two that yield to each other on one core for tens
      // of milliseconds. One that wakes from a timer is put on an idle core at once.
      nappedAt = now;
      LockSupport.parkNanos(1);
    } else {
      long before = System.nanoTime();
      Thread.yield();
      switches =
          System.nanoTime() - before > SWITCH_NANOS
              ? Math.min(switches + 1, SWITCHES_BEFORE_NAP)
              : 0;
    }
    return true;
  }
}
