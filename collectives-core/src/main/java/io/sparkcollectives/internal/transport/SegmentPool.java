package io.sparkcollectives.internal.transport;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The JVM's spare segments. Native buffers are freed only by the garbage collector, so they are
 * reused, and a connection holds one only while a message is on its way.
 */
final class SegmentPool {
  private static final int SMALLEST_LOG = 13;
  private static final int KEPT_PER_SIZE = 64;

  /** Spare segments, indexed by the logarithm of their size without the header's room. */
  private static final List<BlockingQueue<Segment>> SPARE =
      Stream.<BlockingQueue<Segment>>generate(() -> new ArrayBlockingQueue<>(KEPT_PER_SIZE))
          .limit(Integer.SIZE)
          .toList();

  private SegmentPool() {}

  static Segment take(int bytes) {
    int log = logOf(bytes);
    Segment spare = SPARE.get(log).poll();
    Segment segment =
        spare == null ? new Segment(ByteBuffer.allocateDirect(Link.HEADROOM + (1 << log))) : spare;
    segment.bytes().clear().limit(bytes);
    return segment;
  }

  static void give(@Nullable Segment segment) {
    if (segment != null) {
      SPARE.get(logOf(segment.bytes().capacity())).offer(segment);
    }
  }

  private static int logOf(int bytes) {
    return Math.max(
        SMALLEST_LOG,
        Integer.SIZE - Integer.numberOfLeadingZeros(Math.max(1, bytes - Link.HEADROOM - 1)));
  }
}
