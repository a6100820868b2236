package io.sparkcollectives.internal.engine;

import io.sparkcollectives.Span;
import io.sparkcollectives.Storage;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.schedule.Step;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Segment;
import io.sparkcollectives.internal.transport.SharedLink;
import io.sparkcollectives.internal.transport.TcpLink;
import io.sparkcollectives.internal.transport.ZeroCopyTable;
import java.io.IOException;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Receives one message, and reduces each segment while the next one is on its way. */
final class IncomingMessage extends Message {
  /** The most of a zero-copy message to read at once, before the rank's other calls get a turn. */
  private static final int ZERO_COPY_STEP_BYTES = 4 << 20;

  private final Step.Merge merge;
  private final Span[] held;
  private final Span[] targets;

  /** Reduces elements as they arrive; null if they are only copied, or merged as whole blocks. */
  private final @Nullable Arithmetic arithmetic;

  private @Nullable ZeroCopyTable table;
  private int slot;
  private boolean waitsForSend;

  IncomingMessage(
      Request<?> request, Step.Receive receive, Span[] held, Span[] targets, boolean mayReply) {
    super(
        request,
        receive.peer(),
        false,
        receiveBuffers(request, receive.merge(), targets),
        mayReply);
    this.merge = receive.merge();
    this.held = held;
    this.targets = targets;
    this.arithmetic =
        merge != Step.Merge.OVERWRITE && request.combiner() instanceof Arithmetic builtIn
            ? builtIn
            : null;
  }

  /** Where the bytes land. A user's reducer needs whole blocks, so they are collected first. */
  private static Span[] receiveBuffers(Request<?> request, Step.Merge merge, Span[] targets) {
    return merge == Step.Merge.OVERWRITE || request.combiner() instanceof Arithmetic
        ? targets
        : Stream.of(targets)
            .map(span -> Span.allocate(span.type(), span.count()))
            .toArray(Span[]::new);
  }

  @Override
  void rewind() {
    super.rewind();
    slot = 0;
  }

  /** Whether this message waits for the peer, and not just for its step's send to move on. */
  boolean needsBytes() {
    return hasSegments() && !waitsForSend;
  }

  /** Receives a segment, but nothing beyond {@code limit}: the step's send has yet to read that. */
  void advance(long limit) throws IOException {
    Link in = hasSegments() ? open() : null;
    if (in == null) {
      return;
    }
    if (mode == null) {
      boolean direct =
          in instanceof TcpLink && arithmetic == null && limit >= cursor.total && suitsSocket();
      mode = direct ? Mode.DIRECT : repliesInPlace() ? Mode.SLOTS : Mode.SEGMENTS;
    }
    long read = in.bytesRead();
    long done = cursor.done;
    if (mode == Mode.ZERO_COPY) {
      readZeroCopy(in, limit);
    } else if (mode == Mode.DIRECT && headerDone) {
      ((TcpLink) in).read(openWindow());
      closeWindow();
    } else {
      receiveSegment(in, limit);
    }
    if (in.bytesRead() != read || cursor.done != done) {
      request.callLog.moved();
    }
    if (!hasSegments()) {
      request.callLog.received(header.payload());
      if (repliesInPlace()) {
        request.callLog.sent(header.payload());
      }
    }
  }

  private void receiveSegment(Link in, long limit) throws IOException {
    int bytes = mode == Mode.SEGMENTS ? nextBytes() : Header.BYTES;
    Segment segment = in.receive(bytes);
    if (!headerDone && segment.filled() >= Header.BYTES) {
      if (!header.matches(segment.bytes(), segment.start(), request.number)) {
        throw request.disagreement(header, Header.read(segment.bytes(), segment.start()));
      }
      if (in instanceof SharedLink && Header.isZeroCopy(segment.bytes(), segment.start())) {
        mapZeroCopy(in, limit);
        return;
      }
    }
    waitsForSend = segment.filled() == bytes && cursor.done + nextElements() > limit;
    if (segment.filled() < bytes || waitsForSend) {
      return;
    }
    if (mode == Mode.SEGMENTS) {
      takeAll(segment.elements(type), firstIn(segment));
    } else if (mode == Mode.SLOTS) {
      takeAll(((SharedLink) in).peersSlot(slot++ % SharedLink.SLOTS).elements(type), 0);
    }
    headerDone = true;
    in.release();
  }

  /** Maps a zero-copy message. If that fails, the sender starts the message again as a copy. */
  private void mapZeroCopy(Link in, long limit) throws IOException {
    Segment segment = in.receive(Header.BYTES + ZeroCopyTable.bytesFor(targets.length));
    if (table == null) {
      table = new ZeroCopyTable(request.queue.engine.peerFiles, targets.length);
    }
    if (table.accept(segment.bytes(), segment.start() + Header.BYTES)) {
      mode = Mode.ZERO_COPY;
      headerDone = true;
      readZeroCopy(in, limit);
    } else {
      in.release();
    }
  }

  private void readZeroCopy(Link in, long limit) {
    ZeroCopyTable mapped = Objects.requireNonNull(table);
    int most = (int) Math.min(ZERO_COPY_STEP_BYTES / type.bytes(), limit - cursor.done);
    waitsForSend = most == 0;
    int n = cursor.run(most);
    take(
        mapped.storage(cursor.block, type), mapped.position(cursor.block, type) + cursor.offset, n);
    if (cursor.remaining() == 0) {
      mapped.end();
      in.release();
    }
  }

  private void takeAll(Storage arrived, int first) {
    for (int count = nextElements(), taken = 0, n; taken < count; taken += n) {
      n = cursor.run(count - taken);
      take(arrived, first + taken, n);
    }
  }

  /** Copies or reduces elements into the cursor's current run. */
  private void take(Storage arrived, int at, int count) {
    if (arithmetic == null) {
      arrived.copyTo(at, cursor.storage(), cursor.position(), count);
    } else {
      Span own = held[cursor.block];
      int from = own.offset() + cursor.offset;
      arithmetic.combine(
          own.storage(),
          from,
          arrived,
          at,
          cursor.storage(),
          cursor.position(),
          count,
          repliesInPlace());
    }
    cursor.skip(count);
  }

  /** Applies a user's reducer to the collected blocks, once the step's send has finished too. */
  void finish() {
    if (merge != Step.Merge.OVERWRITE && arithmetic == null) {
      for (int block = 0; block < targets.length; block++) {
        request.merge(merge, cursor.blocks[block], held[block], targets[block]);
      }
    }
  }
}
