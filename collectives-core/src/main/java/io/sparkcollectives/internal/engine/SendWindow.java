package io.sparkcollectives.internal.engine;

/**
 * Keeps a step's send over TCP only a little ahead of its receive. Bytes that queue in the kernel
 * leave the CPU's cache, and make a pacing sender such as BBR slow down. The window doubles
 * whenever nothing arrives for a while, so a distant or late peer limits nothing for long.
 */
final class SendWindow {
  /** Just under a segment, so that the next one leaves when the peer's has begun to arrive. */
  private static final long FIRST_BYTES = 500 << 10;

  private static final long PATIENCE_NANOS = 100_000;

  private long bytes = FIRST_BYTES;
  private long lastReceived = -1;
  private long closedSince;

  void reset() {
    bytes = FIRST_BYTES;
    lastReceived = -1;
  }

  /** Whether the next segment may be sent, after this many bytes of the step in each direction. */
  boolean isOpen(long sent, long received, long now) {
    if (sent - received < bytes) {
      return true;
    }
    if (received != lastReceived) {
      lastReceived = received;
      closedSince = now;
    } else if (now - closedSince > PATIENCE_NANOS) {
      bytes *= 2;
      lastReceived = -1;
    }
    return sent - received < bytes;
  }
}
