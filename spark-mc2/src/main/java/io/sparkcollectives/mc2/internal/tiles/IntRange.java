package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.spi.BlockLayout;

/** The positions from {@code from} up to but not including {@code to}; empty if there are none. */
public record IntRange(int from, int to) {
  public static final IntRange EMPTY = new IntRange(0, 0);

  /** Block {@code part} of an even split of {@code total} positions. */
  public static IntRange evenPart(int total, int parts, int part) {
    return new IntRange(
        BlockLayout.evenStart(total, parts, part), BlockLayout.evenStart(total, parts, part + 1));
  }

  public static IntRange block(BlockLayout blocks, int block) {
    return new IntRange(blocks.start(block), blocks.end(block));
  }

  public int count() {
    return Math.max(0, to - from);
  }

  public boolean contains(int position) {
    return from <= position && position < to;
  }

  public IntRange within(IntRange other) {
    return new IntRange(Math.max(from, other.from), Math.min(to, other.to));
  }

  public IntRange shifted(int by) {
    return new IntRange(from + by, to + by);
  }
}
