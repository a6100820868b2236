package io.sparkcollectives.internal.transport;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Storage;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Native memory for the piece of a message that moves at once, with room for a header. */
public final class Segment {
  private final ByteBuffer bytes;
  private final Storage[] views = new Storage[ElementType.values().length];

  Segment(int capacity) {
    bytes = ByteBuffer.allocateDirect(capacity).order(ByteOrder.LITTLE_ENDIAN);
  }

  /** While a segment arrives, the position is the number of bytes that are there. */
  public ByteBuffer bytes() {
    return bytes;
  }

  /** The elements from a byte offset on, which must be a multiple of their size. */
  public Span elements(ElementType type, int byteOffset, int count) {
    if (views[type.ordinal()] == null) {
      views[type.ordinal()] = Storage.view(type, bytes.duplicate().clear());
    }
    return new Span(views[type.ordinal()], byteOffset / type.bytes(), count);
  }
}
