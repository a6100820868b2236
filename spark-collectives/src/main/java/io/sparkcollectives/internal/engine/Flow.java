package io.sparkcollectives.internal.engine;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Storage;
import io.sparkcollectives.internal.rendezvous.Activity;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.Segment;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** One message on its way, in either direction, and the place reached in its blocks. */
abstract class Flow {
  private static final int SMALL_SEGMENT_BYTES = 256 * 1024;

  final Job<?> job;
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

  Flow(Job<?> job, int peer, boolean sending, Span[] blocks) {
    this.job = job;
    this.peer = job.lane.inGang(peer);
    this.type = job.phase().blocks().type();
    this.blocks = blocks;
    long elements = 0;
    for (Span span : blocks) {
      elements += span.count();
    }
    this.total = elements;
    this.header =
        new Header(
            job.lane.sequence().group(),
            sending ? job.lane.self() : this.peer,
            total * type.bytes(),
            job.phase().call());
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
      link = job.lane.link(peer);
      // A message needs several segments for its copying to overlap with its travel.
      int wanted =
          (int) Math.min(job.segmentBytes, Math.max(SMALL_SEGMENT_BYTES, header.payload() / 8));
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

  Activity.Need need(boolean reading) {
    // Until the peer has opened the link, there is nothing to do but hear from it.
    return new Activity.Need(
        job.lane.channel(peer), peer, reading || link == null, link == null ? 0 : link.bytesRead());
  }
}
