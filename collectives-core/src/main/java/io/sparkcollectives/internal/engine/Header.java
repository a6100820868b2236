package io.sparkcollectives.internal.engine;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.ElementType;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Optional;

/**
 * The start of every message, followed by the call's number. The receiver knows what the header
 * must say, and only compares: no length from the wire is ever acted on. The call's fields are
 * there to show the peer's side of a mismatch.
 *
 * @param payload the bytes that follow, in this and further segments
 */
record Header(long group, int sender, long payload, Call call) {
  static final int BYTES = 96;
  private static final int NAME_AT = 56;
  private static final int ZERO_COPY_AT = BYTES - 1;

  record Numbered(Header header, long number) {}

  /** {@code zeroCopy} says that a {@link ZeroCopyTable} follows in place of the payload. */
  void write(ByteBuffer out, int at, long number, boolean zeroCopy) {
    out.putLong(at, group).putLong(at + 8, number).putLong(at + 16, payload);
    out.putLong(at + 24, call.length())
        .putLong(at + 32, call.detail())
        .putLong(at + 40, call.codes());
    out.putInt(at + 48, sender).putInt(at + 52, call.root());
    for (int i = NAME_AT; i < BYTES; i += Long.BYTES) {
      out.putLong(at + i, 0);
    }
    String name = call.reducer();
    for (int i = 0; i < Math.min(name.length(), ZERO_COPY_AT - NAME_AT); i++) {
      out.put(at + NAME_AT + i, (byte) (name.charAt(i) < 128 ? name.charAt(i) : '?'));
    }
    out.put(at + ZERO_COPY_AT, (byte) (zeroCopy ? 1 : 0));
  }

  static boolean isZeroCopy(ByteBuffer in, int at) {
    return in.get(at + ZERO_COPY_AT) != 0;
  }

  /** Compares the bytes with this header. The reducer's name is covered by the call's hash. */
  boolean matches(ByteBuffer in, int at, long number) {
    return in.getLong(at) == group
        && in.getLong(at + 8) == number
        && in.getLong(at + 16) == payload
        && in.getLong(at + 24) == call.length()
        && in.getLong(at + 32) == call.detail()
        && in.getLong(at + 40) == call.codes()
        && in.getInt(at + 48) == sender
        && in.getInt(at + 52) == call.root();
  }

  /** Parses a header for an error message; empty if the bytes are no header at all. */
  static Optional<Numbered> read(ByteBuffer bytes, int at) {
    ByteBuffer in = bytes.slice(at, BYTES).order(bytes.order());
    int kind = in.get(40) & 0xFF;
    int algorithm = in.get(41) & 0xFF;
    int type = in.get(42) & 0xFF;
    if (kind >= CallKind.values().length
        || algorithm >= Algorithm.values().length
        || (type != 0xFF && type >= ElementType.values().length)) {
      return Optional.empty();
    }
    byte[] name = new byte[ZERO_COPY_AT - NAME_AT];
    in.get(NAME_AT, name);
    Call call =
        new Call(
            CallKind.values()[kind],
            Algorithm.values()[algorithm],
            type == 0xFF ? null : ElementType.values()[type],
            new String(name, StandardCharsets.US_ASCII).replaceAll("\\p{Cntrl}", ""),
            in.getInt(52),
            in.getLong(24),
            in.getLong(32));
    Header header = new Header(in.getLong(0), in.getInt(48), in.getLong(16), call);
    return Optional.of(new Numbered(header, in.getLong(8)));
  }
}
