package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.schedule.Step;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Segment;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Receives one message, and reduces each segment while the next one is on its way. */
final class Inflow extends Flow {
  private final Job<?> job;
  private final Step.Merge merge;
  private final Span[] held;
  private final Span[] targets;

  /** Whole blocks, for a reducer that cannot take just any range of elements. */
  private final Span @Nullable [] collected;

  private boolean heldBack;

  Inflow(Job<?> job, Step.Receive receive, Span[] held, Span[] targets) {
    super(job, receive.peer(), false, targets);
    this.job = job;
    this.merge = receive.merge();
    this.held = held;
    this.targets = targets;
    boolean streams = merge == Step.Merge.OVERWRITE || job.combiner().isElementwise();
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
  void pump(long limit) throws IOException {
    Link in = hasSegments() ? open() : null;
    if (in == null) {
      return;
    }
    long before = in.bytesRead();
    Segment segment = in.receive(nextBytes());
    if (in.bytesRead() != before) {
      job.tracker.moved();
    }
    ByteBuffer bytes = segment.bytes();
    if (!headerDone && bytes.position() >= Header.BYTES && !header.matches(bytes)) {
      throw job.disagreement(header, Header.read(bytes));
    }
    heldBack = !bytes.hasRemaining() && done + nextElements() > limit;
    if (bytes.hasRemaining() || heldBack) {
      return;
    }
    job.tracker.moved();
    walk(segment, this::take);
    in.release();
    if (!hasSegments()) {
      job.tracker.received(header.payload());
    }
  }

  private void take(int block, int offset, Span arrived) {
    int count = arrived.count();
    if (collected != null) {
      arrived.copyTo(0, collected[block], offset, count);
    } else if (merge == Step.Merge.OVERWRITE) {
      arrived.copyTo(0, targets[block], offset, count);
    } else {
      job.merge(
          merge, arrived, held[block].slice(offset, count), targets[block].slice(offset, count));
    }
  }

  /** Called once the step's send has finished too. */
  void finish() {
    for (int block = 0; collected != null && block < collected.length; block++) {
      job.merge(merge, collected[block], held[block], targets[block]);
    }
  }
}
