package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.memory.Storage;
import io.sparkcollectives.internal.schedule.Step;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Segment;
import io.sparkcollectives.spi.Span;
import java.io.IOException;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Receives one message, and reduces each segment while the next one is on its way. */
final class IncomingMessage extends SegmentedMessage {
  private final Step.Merge merge;
  private final Span[] held;
  private final Span[] targets;

  /** Whole blocks, for a reducer that cannot take just any range of elements. */
  private final Span @Nullable [] collected;

  private boolean heldBack;

  IncomingMessage(Request<?> request, Step.Receive receive, Span[] held, Span[] targets) {
    super(request, receive.peer(), false, targets);
    this.merge = receive.merge();
    this.held = held;
    this.targets = targets;
    boolean streams = merge == Step.Merge.OVERWRITE || request.combiner() instanceof Arithmetic;
    this.collected =
        streams
            ? null
            : Stream.of(targets)
                .map(span -> Span.allocate(type, span.count()))
                .toArray(Span[]::new);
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
    long before = in.bytesRead();
    int bytes = nextBytes();
    Segment segment = in.receive(bytes);
    if (in.bytesRead() != before) {
      request.callLog.moved();
    }
    if (!headerDone
        && segment.filled() >= Header.BYTES
        && !header.matches(segment.bytes(), segment.start(), request.number)) {
      throw request.disagreement(header, Header.read(segment.bytes(), segment.start()));
    }
    heldBack = segment.filled() == bytes && done + nextElements() > limit;
    if (segment.filled() < bytes || heldBack) {
      return;
    }
    request.callLog.moved();
    walk(segment);
    in.release();
    if (!hasSegments()) {
      request.callLog.received(header.payload());
    }
  }

  @Override
  void visit(int block, int offset, Storage segment, int at, int count) {
    Span target = collected != null ? collected[block] : targets[block];
    int to = target.offset() + offset;
    if (collected != null || merge == Step.Merge.OVERWRITE) {
      segment.copyTo(at, target.storage(), to, count);
      return;
    }
    Arithmetic arithmetic = (Arithmetic) request.combiner();
    Storage own = held[block].storage();
    int from = held[block].offset() + offset;
    if (merge == Step.Merge.ON_LEFT) {
      arithmetic.combine(segment, at, own, from, target.storage(), to, count);
    } else {
      arithmetic.combine(own, from, segment, at, target.storage(), to, count);
    }
  }

  /** Called once the step's send has finished too. */
  void finish() {
    for (int block = 0; collected != null && block < collected.length; block++) {
      request.merge(merge, collected[block], held[block], targets[block]);
    }
  }
}
