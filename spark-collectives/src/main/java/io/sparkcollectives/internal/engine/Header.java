package io.sparkcollectives.internal.engine;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.ElementType;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Optional;

/**
 * The start of every message. The receiver knows what it must say, and only compares: no length
 * from the wire is ever acted on. The rest is there to show the other side of a disagreement.
 *
 * @param payload the bytes that follow, in this and further segments
 */
record Header(long group, long number, int sender, long payload, Call call) {
  static final int BYTES = 96;
  private static final int NAME_AT = 56;

  void write(ByteBuffer out) {
    out.putLong(0, group).putLong(8, number).putLong(16, payload);
    out.putLong(24, call.length()).putLong(32, call.detail()).putLong(40, call.codes());
    out.putInt(48, sender).putInt(52, call.root());
    for (int at = NAME_AT; at < BYTES; at += Long.BYTES) {
      out.putLong(at, 0);
    }
    String name = call.reducer();
    for (int i = 0; i < Math.min(name.length(), BYTES - NAME_AT); i++) {
      out.put(NAME_AT + i, (byte) (name.charAt(i) < 128 ? name.charAt(i) : '?'));
    }
  }

  /** The reducer's name counts through the detail. */
  boolean matches(ByteBuffer in) {
    return in.getLong(0) == group
        && in.getLong(8) == number
        && in.getLong(16) == payload
        && in.getLong(24) == call.length()
        && in.getLong(32) == call.detail()
        && in.getLong(40) == call.codes()
        && in.getInt(48) == sender
        && in.getInt(52) == call.root();
  }

  /** Empty if the bytes are no header at all. */
  static Optional<Header> read(ByteBuffer in) {
    int operation = in.get(40) & 0xFF;
    int algorithm = in.get(41) & 0xFF;
    int type = in.get(42) & 0xFF;
    if (operation >= Operation.values().length
        || algorithm >= Algorithm.values().length
        || (type != 0xFF && type >= ElementType.values().length)) {
      return Optional.empty();
    }
    byte[] name = new byte[BYTES - NAME_AT];
    in.get(NAME_AT, name);
    Call call =
        new Call(
            Operation.values()[operation],
            Algorithm.values()[algorithm],
            type == 0xFF ? null : ElementType.values()[type],
            new String(name, StandardCharsets.US_ASCII).replaceAll("\\p{Cntrl}", ""),
            in.getInt(52),
            in.getLong(24),
            in.getLong(32));
    return Optional.of(
        new Header(in.getLong(0), in.getLong(8), in.getInt(48), in.getLong(16), call));
  }
}
