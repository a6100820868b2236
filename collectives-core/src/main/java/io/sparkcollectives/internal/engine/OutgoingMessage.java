package io.sparkcollectives.internal.engine;

import io.sparkcollectives.Span;
import io.sparkcollectives.internal.schedule.Step;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Loan;
import io.sparkcollectives.internal.transport.Segment;
import io.sparkcollectives.internal.transport.SharedLink;
import io.sparkcollectives.internal.transport.TcpLink;
import java.io.IOException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Sends one message, a segment at a time. */
final class OutgoingMessage extends Message {
  /** Copying less than this takes less time than waiting for the receiver. */
  private static final int LOAN_BYTES = 4096;

  private final Step step;

  /** Whether the link or the peer still has elements that the cursor has passed. */
  private boolean pending;

  private @Nullable Segment loan;
  private final @Nullable Slots slots;

  /** The slots that are with the peer. */
  private static final class Slots {
    final Cursor results;
    final long[] releasedAt = new long[SharedLink.SLOTS];
    final int[] counts = new int[SharedLink.SLOTS];
    int filled;
    int emptied;

    Slots(Span[] blocks) {
      results = new Cursor(blocks);
    }
  }

  OutgoingMessage(Request<?> request, int peer, Step step, Span[] sources, boolean mayReturn) {
    super(request, peer, true, sources, mayReturn);
    this.step = step;
    this.slots = mayReturn ? new Slots(sources) : null;
  }

  @Override
  void rewind() {
    super.rewind();
    if (slots != null) {
      slots.results.rewind();
      slots.filled = 0;
      slots.emptied = 0;
    }
  }

  boolean isFinished() {
    return !pending && !hasSegments();
  }

  void advance() throws IOException {
    Link out = isFinished() ? null : open();
    if (out == null) {
      return;
    }
    if (way == null) {
      way = choose(out);
    }
    boolean moved =
        switch (way) {
          case SEGMENTS -> sendSegment(out);
          case DIRECT -> sendDirectly((TcpLink) out);
          case SLOTS -> cycle((SharedLink) out, Objects.requireNonNull(slots));
          case LOAN -> lend((SharedLink) out);
        };
    if (moved) {
      request.callLog.moved();
    }
    if (isFinished()) {
      request.callLog.sent(header.payload());
      if (returns()) {
        request.callLog.received(header.payload());
      }
    }
  }

  private Way choose(Link out) {
    if (!(out instanceof SharedLink shared)) {
      return suitsSocket() ? Way.DIRECT : Way.SEGMENTS;
    }
    // A loan waits for its receiver, so a lone send that the ring can buffer makes none.
    int least =
        step.receive() != null
            ? Math.min(LOAN_BYTES, request.segmentBytes())
            : SharedLink.SEGMENTS_IN_RING * Math.min(shared.segmentBytes(), request.segmentBytes());
    if (header.payload() >= least && !step.overwritesSend() && shared.canLend(cursor.blocks)) {
      return Way.LOAN;
    }
    return returns() ? Way.SLOTS : Way.SEGMENTS;
  }

  private void start(Segment segment) {
    if (!headerDone) {
      header.write(segment.bytes(), segment.start(), request.number, way == Way.LOAN);
      headerDone = true;
    }
  }

  private boolean sendSegment(Link out) throws IOException {
    long before = out.bytesWritten();
    if (!pending) {
      Segment segment = out.claim(nextBytes());
      if (segment == null) {
        return false;
      }
      int first = firstIn(segment);
      start(segment);
      cursor.copyTo(segment.elements(type), first, nextElements());
      before = -1;
    }
    pending = !out.flush();
    return !pending || out.bytesWritten() != before;
  }

  private boolean sendDirectly(TcpLink out) throws IOException {
    long before = out.bytesWritten();
    if (!headerDone) {
      start(out.claim(Header.BYTES));
    }
    pending = !(cursor.remaining() > 0 ? out.flushWith(openWindow()) : out.flush());
    closeWindow();
    return !pending || out.bytesWritten() != before;
  }

  /** Takes the results out of the oldest slot, and fills the next. */
  private boolean cycle(SharedLink out, Slots ring) throws IOException {
    boolean moved = false;
    int oldest = ring.emptied % SharedLink.SLOTS;
    if (ring.emptied < ring.filled && out.isReleased(ring.releasedAt[oldest])) {
      ring.results.copyFrom(out.ownSlot(oldest).elements(type), ring.counts[oldest]);
      ring.emptied++;
      moved = true;
    }
    if (hasSegments() && ring.filled - ring.emptied < SharedLink.SLOTS) {
      Segment notice = out.claim(Header.BYTES);
      if (notice != null) {
        int next = ring.filled++ % SharedLink.SLOTS;
        ring.counts[next] = nextElements();
        cursor.copyTo(out.ownSlot(next).elements(type), 0, ring.counts[next]);
        start(notice);
        out.flush();
        ring.releasedAt[next] = out.bytesWritten();
        moved = true;
      }
    }
    pending = ring.emptied < ring.filled;
    return moved;
  }

  private boolean lend(SharedLink out) throws IOException {
    if (loan == null) {
      loan = out.claim(Header.BYTES + Loan.bytesFor(cursor.blocks.length));
      if (loan == null) {
        return false;
      }
      start(loan);
      Loan.write(cursor.blocks, loan.bytes(), loan.start() + Header.BYTES);
      out.flush();
      return true;
    }
    if (!out.isReleased(out.bytesWritten())) {
      return false;
    }
    if (Loan.isRefused(loan.bytes(), loan.start() + Header.BYTES)) {
      out.stopLending();
      rewind();
    } else {
      cursor.done = cursor.total;
    }
    loan = null;
    return true;
  }
}
