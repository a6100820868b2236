package io.sparkcollectives.internal.transport;

import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * The JVM's spare segments. Native buffers are freed only by the garbage collector, so they are
 * reused, and a connection holds one only while a message is on its way.
 */
final class SegmentPool {
  private static final int SMALLEST = 8 * 1024;
  private static final int HEADROOM = 128;
  private static final int KEPT_PER_SIZE = 64;
  private static final Map<Integer, BlockingQueue<Segment>> SPARE = new ConcurrentHashMap<>();

  private SegmentPool() {}

  static Segment take(int bytes) {
    int capacity =
        HEADROOM + Math.max(SMALLEST, Integer.highestOneBit(Math.max(1, bytes - HEADROOM - 1)) * 2);
    Segment spare = spares(capacity).poll();
    Segment segment = spare == null ? new Segment(capacity) : spare;
    segment.bytes().clear().limit(bytes);
    return segment;
  }

  static void give(@Nullable Segment segment) {
    if (segment != null) {
      spares(segment.bytes().capacity()).offer(segment);
    }
  }

  private static BlockingQueue<Segment> spares(int capacity) {
    return SPARE.computeIfAbsent(capacity, unused -> new ArrayBlockingQueue<>(KEPT_PER_SIZE));
  }
}
