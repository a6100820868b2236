package io.sparkcollectives.internal.transport;

import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The JVM's spare segments. Native buffers are freed only by the garbage collector, so they are
 * reused, and a connection holds one only while a message is on its way.
 */
final class SegmentPool {
  private static final int SMALLEST_LOG = 13;
  private static final int KEPT_PER_SIZE = 64;
  private static final int CACHE_LINE = 64;

  /**
   * Stacks of spare segments, indexed by the logarithm of their size without the header's room. The
   * one on top is the likeliest to be in the CPU's cache. Each stack is its own lock.
   */
  private static final List<Deque<Segment>> SPARE =
      Stream.<Deque<Segment>>generate(ArrayDeque::new).limit(Integer.SIZE).toList();

  private SegmentPool() {}

  static Segment take(int bytes) {
    int log = logOf(bytes);
    Deque<Segment> spare = SPARE.get(log);
    Segment segment;
    synchronized (spare) {
      segment = spare.poll();
    }
    if (segment == null) {
      int size = Link.HEADROOM + (1 << log);
      segment =
          new Segment(ByteBuffer.allocateDirect(size + CACHE_LINE - 1).alignedSlice(CACHE_LINE));
    }
    segment.bytes().clear().limit(bytes);
    return segment;
  }

  static void give(@Nullable Segment segment) {
    if (segment != null) {
      Deque<Segment> spare = SPARE.get(logOf(segment.bytes().capacity()));
      synchronized (spare) {
        if (spare.size() < KEPT_PER_SIZE) {
          spare.push(segment);
        }
      }
    }
  }

  private static int logOf(int bytes) {
    return Math.max(
        SMALLEST_LOG,
        Integer.SIZE - Integer.numberOfLeadingZeros(Math.max(1, bytes - Link.HEADROOM - 1)));
  }
}
