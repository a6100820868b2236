package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Storage;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Segment;
import java.io.IOException;

/** Sends one message, a segment at a time. */
final class Outflow extends Flow {
  private final Span[] sources;
  private boolean flushed = true;

  Outflow(Job<?> job, int peer, Span[] sources) {
    super(job, peer, true, sources);
    this.sources = sources;
  }

  boolean isFinished() {
    return flushed && !hasSegments();
  }

  void pump() throws IOException {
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
        header.write(segment.bytes(), segment.start(), job.number);
      }
      walk(segment);
      before = -1;
    }
    flushed = out.flush();
    if (flushed || out.bytesWritten() != before) {
      job.tracker.moved();
    }
    if (isFinished()) {
      job.tracker.sent(header.payload());
    }
  }

  @Override
  void visit(int block, int offset, Storage segment, int at, int count) {
    sources[block].storage().copyTo(sources[block].offset() + offset, segment, at, count);
  }
}
