package io.sparkcollectives.internal.transport;

/**
 * Detects a socket whose bytes arrive far more slowly than a core can take them, as at 1 Gbit/s.
 * Its reader should then poll after a short sleep, a nap, and not wake for every packet.
 */
final class ArrivalRate {
  private static final long WINDOW_NANOS = 1_000_000;

  // Rates are bytes per millisecond. Below SLOWEST, packets are too few to cost much.
  private static final long SLOWEST = 16_000;
  private static final long FASTEST = 400_000;

  /** The least rate that a nap assumes, because a window in which a message began reads too low. */
  private static final long GIGABIT = 125_000;

  /** How many slow windows make a slow link. A single one may be a sender that lost its core. */
  private static final int SLOW_WINDOWS = 3;

  /** Naps could be what keeps the rate low, so one window in this many has none. */
  private static final int PROBE_EVERY = 32;

  private long since;
  private long readBefore = -1;
  private long rate;
  private long slowWindows;
  private long napMillis;

  /** Records that the reader found nothing new, having read {@code read} bytes in all. */
  void starved(long now, long read) {
    if (readBefore >= 0 && now - since < WINDOW_NANOS) {
      return;
    }
    // A longer window may hold a pause between two messages.
    if (readBefore >= 0 && now - since < (3 + Math.max(1, napMillis)) * WINDOW_NANOS) {
      rate = (read - readBefore) * WINDOW_NANOS / (now - since);
      slowWindows = rate > FASTEST ? 0 : rate >= SLOWEST ? slowWindows + 1 : slowWindows;
    }
    since = now;
    readBefore = read;
    napMillis = 0;
  }

  /** Whether the missing bytes will take longer than going to sleep and being woken. */
  boolean isWorthSleeping(long missing) {
    return slowWindows >= SLOW_WINDOWS && missing >= SLOWEST;
  }

  /** The milliseconds to nap while the missing bytes arrive, up to {@code most}; 0 for no nap. */
  long nap(long missing, long most) {
    boolean trickles =
        slowWindows >= SLOW_WINDOWS
            && slowWindows % PROBE_EVERY != 0
            && rate >= SLOWEST
            && missing > rate + rate / 4;
    napMillis = trickles ? Math.max(1, Math.min(most, missing / Math.max(rate, GIGABIT))) : 0;
    return napMillis;
  }
}
