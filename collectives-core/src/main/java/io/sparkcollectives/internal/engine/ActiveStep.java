package io.sparkcollectives.internal.engine;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Span;
import io.sparkcollectives.internal.control.protocol.RankActivity;
import io.sparkcollectives.internal.schedule.Step;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.TcpLink;
import java.io.IOException;
import java.nio.channels.Selector;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A running step of a schedule: its two messages and its local merges, bound to memory. */
final class ActiveStep {
  private record LocalMerge(Step.Merge merge, Span from, Span held, Span into) {}

  final @Nullable OutgoingMessage out;
  final @Nullable IncomingMessage in;
  private final Request<?> request;
  private final boolean overwritesSend;
  private final LocalMerge[] locals;
  private final SendWindow window = new SendWindow();

  /**
   * Looks up the blocks to read before those to write, because writing may move a block. {@code
   * mayReplyInPlace} says that the next step only sends the reduced blocks back.
   */
  ActiveStep(Request<?> request, Step step, BlockMemory blocks, boolean mayReply) {
    Step.Send send = step.send();
    Step.Receive receive = step.receive();
    this.request = request;
    this.overwritesSend = step.overwritesSend();
    this.out =
        send == null
            ? null
            : new OutgoingMessage(
                request, send.peer(), step, spans(send.blocks(), blocks::read), mayReply);
    if (receive == null) {
      this.in = null;
    } else {
      Span[] held =
          receive.merge() == Step.Merge.OVERWRITE
              ? new Span[0]
              : spans(receive.blocks(), blocks::read);
      this.in =
          new IncomingMessage(
              request, receive, held, spans(receive.blocks(), blocks::write), mayReply);
    }
    this.locals = new LocalMerge[step.locals().size()];
    for (int i = 0; i < locals.length; i++) {
      Step.Local local = step.locals().get(i);
      Span from = blocks.read(local.from());
      Span held = local.merge() == Step.Merge.OVERWRITE ? from : blocks.read(local.into());
      locals[i] = new LocalMerge(local.merge(), from, held, blocks.write(local.into()));
    }
  }

  private static Span[] spans(int[] numbers, IntFunction<Span> find) {
    Span[] spans = new Span[numbers.length];
    Arrays.setAll(spans, i -> find.apply(numbers[i]));
    return spans;
  }

  ActiveStep rewound() {
    window.reset();
    if (out != null) {
      out.rewind();
    }
    if (in != null) {
      in.rewind();
    }
    return this;
  }

  /** Moves up to a segment each way; true once the step is done. */
  boolean advance() {
    Message moving = out;
    try {
      if (out != null && !waitsForWindow(out)) {
        out.advance();
      }
      if (in != null) {
        moving = in;
        in.advance(out != null && overwritesSend ? out.cursor.done : Long.MAX_VALUE);
      }
    } catch (IOException e) {
      throw request.lost(requireNonNull(moving), e);
    }
    if (writer() != null || (in != null && in.hasSegments())) {
      return false;
    }
    if (in != null) {
      in.finish();
    }
    for (LocalMerge local : locals) {
      if (local.merge() == Step.Merge.OVERWRITE) {
        local.from().copyTo(local.into());
      } else {
        request.merge(local.merge(), local.from(), local.held(), local.into());
      }
    }
    return true;
  }

  /** Only a blocking call with a core of its own waits, because the wait keeps that core busy. */
  private boolean waitsForWindow(OutgoingMessage send) {
    return send.link instanceof TcpLink
        && send.isBetweenSegments()
        && in != null
        && in.hasSegments()
        && request.future == null
        && request.queue.engine.member.hasCoreForEachRank()
        && !window.isOpen(
            send.cursor.done * send.type.bytes(),
            in.header.payload() - in.missingBytes(),
            System.nanoTime());
  }

  /** Whether this finished step has done the next step too, by replying in place. */
  boolean didNextStep() {
    return in != null && in.repliesInPlace();
  }

  @Nullable Message writer() {
    return out == null || out.isFinished() ? null : out;
  }

  @Nullable Message reader() {
    return in == null || !in.needsBytes() ? null : in;
  }

  /** Whether the awaited bytes may come sooner than a thread can sleep and be woken. */
  boolean isWorthSpinning(long now) {
    Message reader = reader();
    Message writer = writer();
    if (reader != null && reader.link instanceof TcpLink socket) {
      return socket.answersSoon(now, reader.missingBytes());
    }
    // A full socket has much to send before it needs more.
    return reader != null || writer == null || !(writer.link instanceof TcpLink);
  }

  /**
   * Makes the selector wake when this step can go on, and adds its links to {@code watched}.
   * Returns the most milliseconds to sleep.
   */
  long watch(Selector selector, List<Link> watched, long longestNap) throws IOException {
    Message reader = reader();
    Message writer = writer();
    boolean ready = false;
    if (writer != null && writer.link != null) {
      watched.add(writer.link);
      ready = writer.link.watch(selector, false);
    }
    if (reader != null && reader.link != null) {
      long nap =
          reader.link instanceof TcpLink socket ? socket.nap(reader.missingBytes(), longestNap) : 0;
      if (nap > 0) {
        return ready ? 0 : nap;
      }
      watched.add(reader.link);
      ready |= reader.link.watch(selector, true);
    }
    return ready ? 0 : Long.MAX_VALUE;
  }

  Stream<RankActivity.PeerWait> needs() {
    return Stream.concat(
        Stream.ofNullable(writer()).map(message -> message.need(false)),
        Stream.ofNullable(reader()).map(message -> message.need(true)));
  }
}
