package io.sparkcollectives.internal.engine;

import io.sparkcollectives.Span;
import io.sparkcollectives.Storage;

/** A position in a message's blocks, which are treated as one sequence. Counts are elements. */
final class BlockCursor {
  final Span[] blocks;
  final long total;
  long done;
  int block;
  int offset;

  BlockCursor(Span[] blocks) {
    this.blocks = blocks;
    long elements = 0;
    for (Span span : blocks) {
      elements += span.count();
    }
    this.total = elements;
  }

  void rewind() {
    done = 0;
    block = 0;
    offset = 0;
  }

  long remaining() {
    return total - done;
  }

  /** The length of the next run: up to {@code most} elements in one block. Some must remain. */
  int run(int most) {
    while (offset == blocks[block].count()) {
      block++;
      offset = 0;
    }
    return Math.min(most, blocks[block].count() - offset);
  }

  /** The storage of the current run. */
  Storage storage() {
    return blocks[block].storage();
  }

  /** Where the current run starts in its storage. */
  int position() {
    return blocks[block].offset() + offset;
  }

  /** Advances within the current run. */
  void skip(int count) {
    offset += count;
    done += count;
  }

  void copyTo(Storage target, int at, int count) {
    for (int copied = 0, n; copied < count; copied += n) {
      n = run(count - copied);
      storage().copyTo(position(), target, at + copied, n);
      skip(n);
    }
  }

  void copyFrom(Storage source, int count) {
    for (int copied = 0, n; copied < count; copied += n) {
      n = run(count - copied);
      source.copyTo(copied, storage(), position(), n);
      skip(n);
    }
  }
}
