package io.sparkcollectives.internal.engine;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.control.protocol.RankActivity;
import io.sparkcollectives.internal.memory.Storage;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Segment;
import io.sparkcollectives.spi.Span;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** One message on its way, in either direction, and the place reached in its blocks. */
abstract class SegmentedMessage {
  private static final int SMALL_SEGMENT_BYTES = 256 * 1024;

  final Request<?> request;
  final int peer;
  final Header header;
  final ElementType type;
  private final Span[] blocks;
  private final long total;

  @Nullable Link link;

  /** Elements that have been copied to or from segments. */
  long done;

  boolean headerDone;
  private int segmentElements;
  private int block;
  private int offset;

  SegmentedMessage(Request<?> request, int peer, boolean sending, Span[] blocks) {
    this.request = request;
    this.peer = request.queue.inGang(peer);
    this.type = request.phase().blocks().type();
    this.blocks = blocks;
    long elements = 0;
    for (Span span : blocks) {
      elements += span.count();
    }
    this.total = elements;
    this.header =
        new Header(
            request.queue.sequence().group(),
            sending ? request.queue.self() : this.peer,
            total * type.bytes(),
            request.phase().call());
  }

  /** Handles {@code count} elements of one block, which lie in the segment from {@code at} on. */
  abstract void visit(int block, int offset, Storage segment, int at, int count);

  void rewind() {
    done = 0;
    headerDone = false;
    block = 0;
    offset = 0;
  }

  @Nullable Link open() throws IOException {
    if (link == null) {
      link = request.queue.link(peer);
      // A message needs several segments for its copying to overlap with its travel.
      int wanted =
          (int) Math.min(request.segmentBytes, Math.max(SMALL_SEGMENT_BYTES, header.payload() / 8));
      segmentElements = link == null ? 0 : Math.min(wanted, link.segmentBytes()) / type.bytes();
    }
    return link;
  }

  boolean hasSegments() {
    return !headerDone || done < total;
  }

  int nextElements() {
    return (int) Math.min(segmentElements, total - done);
  }

  int nextBytes() {
    return (headerDone ? 0 : Header.BYTES) + nextElements() * type.bytes();
  }

  /** Walks the next segment's elements, block by block. */
  void walk(Segment segment) {
    int count = nextElements();
    Storage elements = segment.elements(type);
    int first = (segment.start() + (headerDone ? 0 : Header.BYTES)) / type.bytes();
    for (int at = 0; at < count; ) {
      int n = Math.min(count - at, blocks[block].count() - offset);
      visit(block, offset, elements, first + at, n);
      at += n;
      offset += n;
      if (offset == blocks[block].count()) {
        block++;
        offset = 0;
      }
    }
    done += count;
    headerDone = true;
  }

  RankActivity.Need need(boolean reading) {
    // Until the peer has opened the link, there is nothing to do but hear from it.
    return new RankActivity.Need(
        request.queue.channel(peer),
        peer,
        reading || link == null,
        link == null ? 0 : link.bytesRead());
  }
}
