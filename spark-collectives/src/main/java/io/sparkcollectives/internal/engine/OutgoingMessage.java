package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.memory.Storage;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Segment;
import io.sparkcollectives.spi.Span;
import java.io.IOException;

/** Sends one message, a segment at a time. */
final class OutgoingMessage extends SegmentedMessage {
  private final Span[] sources;
  private boolean flushed = true;

  OutgoingMessage(Request<?> request, int peer, Span[] sources) {
    super(request, peer, true, sources);
    this.sources = sources;
  }

  boolean isFinished() {
    return flushed && !hasSegments();
  }

  void advance() throws IOException {
    Link out = isFinished() ? null : open();
    if (out == null) {
      return;
    }
    long before = out.bytesWritten();
    if (flushed) {
      Segment segment = out.claim(nextBytes());
      if (segment == null) {
        return;
      }
      if (!headerDone) {
        header.write(segment.bytes(), segment.start(), request.number);
      }
      walk(segment);
      before = -1;
    }
    flushed = out.flush();
    if (flushed || out.bytesWritten() != before) {
      request.callLog.moved();
    }
    if (isFinished()) {
      request.callLog.sent(header.payload());
    }
  }

  @Override
  void visit(int block, int offset, Storage segment, int at, int count) {
    sources[block].storage().copyTo(sources[block].offset() + offset, segment, at, count);
  }
}
