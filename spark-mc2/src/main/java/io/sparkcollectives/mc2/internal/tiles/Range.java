package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.spi.BlockLayout;

/** The positions from {@code from} up to but not including {@code to}; empty if there are none. */
public record Range(int from, int to) {
  public static final Range EMPTY = new Range(0, 0);

  /** One of {@code parts} blocks that are as equal as can be. */
  public static Range share(int total, int parts, int part) {
    return new Range(
        BlockLayout.evenStart(total, parts, part), BlockLayout.evenStart(total, parts, part + 1));
  }

  public int count() {
    return Math.max(0, to - from);
  }

  public boolean contains(int position) {
    return from <= position && position < to;
  }

  public Range within(Range other) {
    return new Range(Math.max(from, other.from), Math.min(to, other.to));
  }

  Range shifted(int by) {
    return new Range(from + by, to + by);
  }
}
