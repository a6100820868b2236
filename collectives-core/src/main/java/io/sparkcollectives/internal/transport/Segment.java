package io.sparkcollectives.internal.transport;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Storage;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Native memory for one piece of a message, with room for a header. */
public final class Segment {
  private final ByteBuffer bytes;
  private final Storage[] views = new Storage[ElementType.values().length];
  private int start;
  private int filled;

  Segment(ByteBuffer memory) {
    bytes = memory.order(ByteOrder.LITTLE_ENDIAN);
  }

  Segment at(int newStart, int newFilled) {
    start = newStart;
    filled = newFilled;
    return this;
  }

  /** The buffer that holds the segment, from {@link #start} on. */
  public ByteBuffer bytes() {
    return bytes;
  }

  /** The segment's offset in {@link #bytes}, a multiple of every element's size. */
  public int start() {
    return start;
  }

  /** How many of the segment's bytes have arrived. */
  public int filled() {
    return filled;
  }

  /** All of {@link #bytes}, as elements. */
  public Storage elements(ElementType type) {
    if (views[type.ordinal()] == null) {
      views[type.ordinal()] = Storage.view(type, bytes.duplicate().clear());
    }
    return views[type.ordinal()];
  }
}
