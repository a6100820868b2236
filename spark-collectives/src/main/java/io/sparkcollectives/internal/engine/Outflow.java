package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Segment;
import java.io.IOException;

/** Sends one message, a segment at a time. */
final class Outflow extends Flow {
  private final Span[] sources;
  private final Tracker tracker;
  private boolean flushed = true;

  Outflow(Job<?> job, int peer, Span[] sources) {
    super(job, peer, true, sources);
    this.sources = sources;
    this.tracker = job.tracker;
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
      if (!headerDone) {
        header.write(segment.bytes());
      }
      walk(segment, (block, offset, into) -> sources[block].copyTo(offset, into, 0, into.count()));
      tracker.moved();
    }
    flushed = out.flush();
    if (flushed || out.bytesWritten() != before) {
      tracker.moved();
    }
    if (isFinished()) {
      tracker.sent(header.payload());
    }
  }
}
