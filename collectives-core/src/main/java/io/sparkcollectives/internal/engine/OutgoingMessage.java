package io.sparkcollectives.internal.engine;

import io.sparkcollectives.Span;
import io.sparkcollectives.internal.schedule.Step;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Segment;
import io.sparkcollectives.internal.transport.SharedLink;
import io.sparkcollectives.internal.transport.TcpLink;
import io.sparkcollectives.internal.transport.ZeroCopyTable;
import java.io.IOException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Sends one message, a segment at a time. */
final class OutgoingMessage extends Message {
  /** The least zero-copy message: copying a smaller one is faster than waiting for the receiver. */
  private static final int ZERO_COPY_BYTES = 4096;

  private final Step step;

  /** Whether the link or the peer still has elements that the cursor has passed. */
  private boolean pending;

  private @Nullable Segment table;
  private final @Nullable Slots slots;

  /** The state of the shared slots that the peer is reducing into. */
  private static final class Slots {
    final BlockCursor results;
    final long[] releasedAt = new long[SharedLink.SLOTS];
    final int[] counts = new int[SharedLink.SLOTS];
    int filled;
    int emptied;

    Slots(Span[] blocks) {
      results = new BlockCursor(blocks);
    }
  }

  OutgoingMessage(Request<?> request, int peer, Step step, Span[] sources, boolean mayReply) {
    super(request, peer, true, sources, mayReply);
    this.step = step;
    this.slots = mayReply ? new Slots(sources) : null;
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

  /** Whether all that was begun has left, and more remains. */
  boolean isBetweenSegments() {
    return !pending && hasSegments();
  }

  void advance() throws IOException {
    Link out = isFinished() ? null : open();
    if (out == null) {
      return;
    }
    if (mode == null) {
      mode = choose(out);
    }
    boolean moved =
        switch (mode) {
          case SEGMENTS -> sendSegment(out);
          case DIRECT -> sendDirectly((TcpLink) out);
          case SLOTS -> sendThroughSlots((SharedLink) out, Objects.requireNonNull(slots));
          case ZERO_COPY -> sendZeroCopy((SharedLink) out);
        };
    if (moved) {
      request.callLog.moved();
    }
    if (isFinished()) {
      request.callLog.sent(header.payload());
      if (repliesInPlace()) {
        request.callLog.received(header.payload());
      }
    }
  }

  private Mode choose(Link out) {
    if (!(out instanceof SharedLink shared)) {
      return suitsSocket() ? Mode.DIRECT : Mode.SEGMENTS;
    }
    // A zero-copy send waits for its receiver, so a lone send that fits the ring is copied.
    int least =
        step.receive() != null
            ? Math.min(ZERO_COPY_BYTES, request.segmentBytes())
            : SharedLink.SEGMENTS_IN_RING * Math.min(shared.segmentBytes(), request.segmentBytes());
    if (header.payload() >= least && !step.overwritesSend() && shared.canZeroCopy(cursor.blocks)) {
      return Mode.ZERO_COPY;
    }
    return repliesInPlace() ? Mode.SLOTS : Mode.SEGMENTS;
  }

  private void writeHeader(Segment segment) {
    if (!headerDone) {
      header.write(segment.bytes(), segment.start(), request.number, mode == Mode.ZERO_COPY);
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
      writeHeader(segment);
      cursor.copyTo(segment.elements(type), first, nextElements());
      before = -1;
    }
    pending = !out.flush();
    return !pending || out.bytesWritten() != before;
  }

  private boolean sendDirectly(TcpLink out) throws IOException {
    long before = out.bytesWritten();
    if (!headerDone) {
      writeHeader(out.claim(Header.BYTES));
    }
    pending = !(cursor.remaining() > 0 ? out.flushWith(openWindow()) : out.flush());
    closeWindow();
    return !pending || out.bytesWritten() != before;
  }

  /** Takes the results out of the oldest slot, and fills the next. */
  private boolean sendThroughSlots(SharedLink out, Slots ring) throws IOException {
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
        writeHeader(notice);
        out.flush();
        ring.releasedAt[next] = out.bytesWritten();
        moved = true;
      }
    }
    pending = ring.emptied < ring.filled;
    return moved;
  }

  private boolean sendZeroCopy(SharedLink out) throws IOException {
    if (table == null) {
      table = out.claim(Header.BYTES + ZeroCopyTable.bytesFor(cursor.blocks.length));
      if (table == null) {
        return false;
      }
      writeHeader(table);
      ZeroCopyTable.write(cursor.blocks, table.bytes(), table.start() + Header.BYTES);
      out.flush();
      return true;
    }
    if (!out.isReleased(out.bytesWritten())) {
      return false;
    }
    if (ZeroCopyTable.isRefused(table.bytes(), table.start() + Header.BYTES)) {
      out.disableZeroCopy();
      rewind();
    } else {
      cursor.done = cursor.total;
    }
    table = null;
    return true;
  }
}
