package io.sparkcollectives.internal.engine;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.control.protocol.RankActivity.PeerWait;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Segment;
import io.sparkcollectives.internal.transport.SharedLink;
import io.sparkcollectives.internal.transport.TcpLink;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/** One message of a schedule's step, in either direction: its header, its link and its progress. */
abstract class Message {
  /** How the elements travel. */
  enum Mode {
    /** The elements are copied into the link's segments, and out of them. */
    SEGMENTS,
    /** The socket reads or writes the tensor itself. The two ends choose this independently. */
    DIRECT,
    /** The elements are copied into shared slots, where the receiver puts the result. */
    SLOTS,
    /** The elements stay in the sender's shared memory, and the receiver is told where. */
    ZERO_COPY
  }

  /** The least block for DIRECT: copying a smaller one is faster than another system call. */
  private static final int DIRECT_BYTES = 16 * 1024;

  final Request<?> request;
  final int peer;
  final Header header;
  final ElementType type;
  final BlockCursor cursor;
  @Nullable Link link;

  /** How the elements travel; null until the link is open. */
  @Nullable Mode mode;

  boolean headerDone;
  private final boolean mayReply;
  private int segmentElements;

  /** The bytes of the current run that a direct message has yet to move. */
  private @Nullable ByteBuffer window;

  private int windowElements;

  /** {@code mayReply} says that the next step only sends the reduced blocks back. */
  Message(Request<?> request, int peer, boolean sending, Span[] blocks, boolean mayReply) {
    this.request = request;
    this.peer = request.queue.inGang(peer);
    this.type = request.phase().blocks().type();
    this.cursor = new BlockCursor(blocks);
    this.mayReply = mayReply;
    long group = request.queue.sequence.group();
    int sender = sending ? request.queue.self() : this.peer;
    this.header = new Header(group, sender, cursor.total * type.bytes(), request.phase().call());
  }

  void rewind() {
    cursor.rewind();
    headerDone = false;
    mode = null;
  }

  @Nullable Link open() throws IOException {
    if (link == null) {
      link = request.queue.link(peer);
      if (link == null) {
        return null;
      }
      segmentElements =
          (link instanceof SharedLink shared ? segmentIn(shared) : segmentOnSocket())
              / type.bytes();
    }
    return link;
  }

  private int segmentIn(SharedLink shared) {
    return Math.min(request.segmentBytes(), mayReply ? shared.slotBytes() : shared.segmentBytes());
  }

  /** Linux sends pieces of just under 64 KiB, so a power of two would end in a nearly empty one. */
  private int segmentOnSocket() {
    int most = request.segmentBytes();
    return header.payload() > most ? most - most / 128 : most;
  }

  /** Whether the receiver returns its result in the sender's memory, saving the next step. */
  boolean repliesInPlace() {
    return mayReply && link instanceof SharedLink;
  }

  /** Whether the blocks are outside the heap, and worth a system call each. */
  boolean suitsSocket() {
    if (header.payload()
        < (long) cursor.blocks.length * Math.min(DIRECT_BYTES, request.segmentBytes())) {
      return false;
    }
    for (Span block : cursor.blocks) {
      if (!block.storage().buffer().isDirect()) {
        return false;
      }
    }
    return true;
  }

  boolean hasSegments() {
    return !headerDone || cursor.remaining() > 0;
  }

  int nextElements() {
    return (int) Math.min(segmentElements, cursor.remaining());
  }

  int nextBytes() {
    return (headerDone ? 0 : Header.BYTES) + nextElements() * type.bytes();
  }

  /** Where the next segment's elements start. */
  int firstIn(Segment segment) {
    return (segment.start() + (headerDone ? 0 : Header.BYTES)) / type.bytes();
  }

  /** The next bytes of the blocks themselves, for a socket. Call {@link #closeWindow} after it. */
  ByteBuffer openWindow() {
    if (window == null) {
      windowElements = cursor.run(nextElements());
      window = cursor.storage().window(cursor.position(), windowElements);
    }
    return window;
  }

  void closeWindow() {
    if (window != null && !window.hasRemaining()) {
      cursor.skip(windowElements);
      window = null;
    }
  }

  /** The payload bytes that the peer has yet to deliver. */
  long missingBytes() {
    int arrived =
        window != null ? window.position() : link instanceof TcpLink socket ? socket.filled() : 0;
    return cursor.remaining() * type.bytes() - arrived;
  }

  PeerWait need(boolean reading) {
    // Until the peer has opened the link, even a sender waits to hear from it.
    long read = link == null ? 0 : link.bytesRead();
    return new PeerWait(request.queue.channel(peer), peer, reading || link == null, read);
  }
}
