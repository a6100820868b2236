package io.sparkcollectives.internal.engine;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.rendezvous.Activity;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Segment;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** One message on its way, in either direction, and the place reached in its blocks. */
abstract class Flow {
  final int peer;
  final Header header;
  final ElementType type;
  private final Lane lane;
  private final int segmentElements;
  private final Span[] blocks;
  private final long total;
  @Nullable Link link;

  /** Elements that have been copied to or from segments. */
  long done;

  boolean headerDone;
  private int block;
  private int offset;

  /** Handles the part of one block that lies in the current segment. */
  interface Visitor {
    void visit(int block, int offset, Span inSegment);
  }

  Flow(Job<?> job, int peer, boolean sending, Span[] blocks) {
    this.lane = job.lane;
    this.peer = lane.inGang(peer);
    this.type = job.phase().blocks().type();
    this.segmentElements = job.segmentBytes / type.bytes();
    this.blocks = blocks;
    long elements = 0;
    for (Span span : blocks) {
      elements += span.count();
    }
    this.total = elements;
    this.header =
        new Header(
            lane.sequence().group(),
            job.number,
            sending ? lane.self() : this.peer,
            total * type.bytes(),
            job.phase().call());
  }

  @Nullable Link open() throws IOException {
    if (link == null) {
      link = lane.link(peer);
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
  void walk(Segment segment, Visitor visitor) {
    int count = nextElements();
    Span elements = segment.elements(type, headerDone ? 0 : Header.BYTES, count);
    for (int at = 0; at < count; ) {
      int n = Math.min(count - at, blocks[block].count() - offset);
      visitor.visit(block, offset, elements.slice(at, n));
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

  Activity.Need need(boolean reading) {
    // Until the peer has opened the link, there is nothing to do but hear from it.
    return new Activity.Need(
        lane.channel(peer), peer, reading || link == null, link == null ? 0 : link.bytesRead());
  }
}
