package io.sparkcollectives.mc2.internal.frame;

/** The positions from {@code from} up to but not including {@code to}; empty if there are none. */
record Range(int from, int to) {
  static final Range EMPTY = new Range(0, 0);

  /** One of {@code parts} blocks that are as equal as can be. */
  static Range share(int total, int parts, int part) {
    return new Range(
        (int) ((long) total * part / parts), (int) ((long) total * (part + 1) / parts));
  }

  int count() {
    return Math.max(0, to - from);
  }

  boolean contains(int position) {
    return from <= position && position < to;
  }

  Range within(Range other) {
    return new Range(Math.max(from, other.from), Math.min(to, other.to));
  }
}
