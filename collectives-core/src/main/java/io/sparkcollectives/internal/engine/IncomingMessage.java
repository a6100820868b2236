package io.sparkcollectives.internal.engine;

import io.sparkcollectives.Span;
import io.sparkcollectives.Storage;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.schedule.Step;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Loan;
import io.sparkcollectives.internal.transport.Segment;
import io.sparkcollectives.internal.transport.SharedLink;
import io.sparkcollectives.internal.transport.TcpLink;
import java.io.IOException;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Receives one message, and reduces each segment while the next one is on its way. */
final class IncomingMessage extends Message {
  /** Of a loan, at one time. The rank's other calls get a turn in between. */
  private static final int BORROWED_BYTES = 4 << 20;

  private final Step.Merge merge;
  private final Span[] held;
  private final Span[] targets;

  /** Null if the elements are only copied: to their targets, or to be merged as whole blocks. */
  private final @Nullable Arithmetic arithmetic;

  private @Nullable Loan loan;
  private int slot;
  private boolean heldBack;

  IncomingMessage(
      Request<?> request, Step.Receive receive, Span[] held, Span[] targets, boolean mayReturn) {
    super(request, receive.peer(), false, landing(request, receive.merge(), targets), mayReturn);
    this.merge = receive.merge();
    this.held = held;
    this.targets = targets;
    this.arithmetic =
        merge != Step.Merge.OVERWRITE && request.combiner() instanceof Arithmetic builtIn
            ? builtIn
            : null;
  }

  /** A user's reducer cannot take just any range of elements, so its blocks are collected first. */
  private static Span[] landing(Request<?> request, Step.Merge merge, Span[] targets) {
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

  /** Whether it needs bytes from the peer, and not just its own send to move on. */
  boolean isHungry() {
    return hasSegments() && !heldBack;
  }

  /** Writes no element beyond {@code limit}: a send of the same step has yet to read those. */
  void advance(long limit) throws IOException {
    Link in = hasSegments() ? open() : null;
    if (in == null) {
      return;
    }
    if (way == null) {
      boolean direct =
          in instanceof TcpLink && arithmetic == null && limit >= cursor.total && suitsSocket();
      way = direct ? Way.DIRECT : returns() ? Way.SLOTS : Way.SEGMENTS;
    }
    long read = in.bytesRead();
    long done = cursor.done;
    if (way == Way.LOAN) {
      borrow(in, limit);
    } else if (way == Way.DIRECT && headerDone) {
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
      if (returns()) {
        request.callLog.sent(header.payload());
      }
    }
  }

  private void receiveSegment(Link in, long limit) throws IOException {
    int bytes = way == Way.SEGMENTS ? nextBytes() : Header.BYTES;
    Segment segment = in.receive(bytes);
    if (!headerDone && segment.filled() >= Header.BYTES) {
      if (!header.matches(segment.bytes(), segment.start(), request.number)) {
        throw request.disagreement(header, Header.read(segment.bytes(), segment.start()));
      }
      if (in instanceof SharedLink && Header.isLoan(segment.bytes(), segment.start())) {
        accept(in, limit);
        return;
      }
    }
    heldBack = segment.filled() == bytes && cursor.done + nextElements() > limit;
    if (segment.filled() < bytes || heldBack) {
      return;
    }
    if (way == Way.SEGMENTS) {
      takeAll(segment.elements(type), firstIn(segment));
    } else if (way == Way.SLOTS) {
      takeAll(((SharedLink) in).peersSlot(slot++ % SharedLink.SLOTS).elements(type), 0);
    }
    headerDone = true;
    in.release();
  }

  /** A loan that cannot be mapped is refused, and the message then starts again as a copy. */
  private void accept(Link in, long limit) throws IOException {
    Segment segment = in.receive(Header.BYTES + Loan.bytesFor(targets.length));
    if (loan == null) {
      loan = new Loan(request.queue.engine.peerFiles, targets.length);
    }
    if (loan.accept(segment.bytes(), segment.start() + Header.BYTES)) {
      way = Way.LOAN;
      headerDone = true;
      borrow(in, limit);
    } else {
      in.release();
    }
  }

  private void borrow(Link in, long limit) {
    Loan lent = Objects.requireNonNull(loan);
    int most = (int) Math.min(BORROWED_BYTES / type.bytes(), limit - cursor.done);
    heldBack = most == 0;
    int n = cursor.run(most);
    take(lent.storage(cursor.block, type), lent.position(cursor.block, type) + cursor.offset, n);
    if (cursor.remaining() == 0) {
      lent.end();
      in.release();
    }
  }

  private void takeAll(Storage arrived, int first) {
    for (int count = nextElements(), taken = 0, n; taken < count; taken += n) {
      n = cursor.run(count - taken);
      take(arrived, first + taken, n);
    }
  }

  /** Within the cursor's current run. */
  private void take(Storage arrived, int at, int count) {
    if (arithmetic == null) {
      arrived.copyTo(at, cursor.storage(), cursor.position(), count);
    } else {
      Span own = held[cursor.block];
      int from = own.offset() + cursor.offset;
      arithmetic.combine(
          own.storage(), from, arrived, at, cursor.storage(), cursor.position(), count, returns());
    }
    cursor.skip(count);
  }

  /** Called once the step's send has finished too. */
  void finish() {
    if (merge != Step.Merge.OVERWRITE && arithmetic == null) {
      for (int block = 0; block < targets.length; block++) {
        request.merge(merge, cursor.blocks[block], held[block], targets[block]);
      }
    }
  }
}
