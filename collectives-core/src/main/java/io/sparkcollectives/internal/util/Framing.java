package io.sparkcollectives.internal.util;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * The one way in which records of varying length lie in a run of bytes. Each follows its length
 * plus one, as a big-endian long, and is padded to 8 bytes, so that all stay aligned. A prefix of 0
 * ends the run early, and runs without one may be joined end to end.
 */
public final class Framing {
  public static final int PREFIX_BYTES = Long.BYTES;

  private Framing() {}

  /** The bytes that a record of that length takes, with its prefix and padding. */
  public static long size(long length) {
    return PREFIX_BYTES + ((length + 7) & -8);
  }

  /** Appends a record, and returns its bytes for the caller to fill. */
  public static ByteBuffer add(ByteBuffer run, int length) {
    return take(run.putLong(1L + length), length);
  }

  /** Takes the next record; null at the end of the run. */
  public static @Nullable ByteBuffer next(ByteBuffer run) {
    long length = run.remaining() < PREFIX_BYTES ? -1 : length(run);
    return length < 0 ? null : take(run, (int) length);
  }

  /** Takes a prefix alone, for a reader of a stream that has yet to receive the record. */
  public static long length(ByteBuffer prefix) {
    return prefix.getLong() - 1;
  }

  private static ByteBuffer take(ByteBuffer run, int length) {
    ByteBuffer record = run.slice(run.position(), length);
    run.position((int) (run.position() + size(length) - PREFIX_BYTES));
    return record;
  }
}
