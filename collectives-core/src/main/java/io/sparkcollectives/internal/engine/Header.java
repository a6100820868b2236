package io.sparkcollectives.internal.engine;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.ElementType;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Optional;

/**
 * The start of every message, with the call's number. The receiver knows what it must say, and only
 * compares: no length from the wire is ever acted on. The rest is there to show the other side of a
 * disagreement.
 *
 * @param payload the bytes that follow, in this and further segments
 */
record Header(long group, int sender, long payload, Call call) {
  static final int BYTES = 96;
  private static final int NAME_AT = 56;
  private static final int LOAN_AT = BYTES - 1;

  record Numbered(Header header, long number) {}

  /** A {@code loan} says where the payload lies, in place of carrying it. */
  void write(ByteBuffer out, int at, long number, boolean loan) {
    out.putLong(at, group).putLong(at + 8, number).putLong(at + 16, payload);
    out.putLong(at + 24, call.length())
        .putLong(at + 32, call.detail())
        .putLong(at + 40, call.codes());
    out.putInt(at + 48, sender).putInt(at + 52, call.root());
    for (int i = NAME_AT; i < BYTES; i += Long.BYTES) {
      out.putLong(at + i, 0);
    }
    String name = call.reducer();
    for (int i = 0; i < Math.min(name.length(), LOAN_AT - NAME_AT); i++) {
      out.put(at + NAME_AT + i, (byte) (name.charAt(i) < 128 ? name.charAt(i) : '?'));
    }
    out.put(at + LOAN_AT, (byte) (loan ? 1 : 0));
  }

  static boolean isLoan(ByteBuffer in, int at) {
    return in.get(at + LOAN_AT) != 0;
  }

  /** The reducer's name counts through the detail. */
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

  /** Empty if the bytes are no header at all. */
  static Optional<Numbered> read(ByteBuffer bytes, int at) {
    ByteBuffer in = bytes.slice(at, BYTES).order(bytes.order());
    int operation = in.get(40) & 0xFF;
    int algorithm = in.get(41) & 0xFF;
    int type = in.get(42) & 0xFF;
    if (operation >= Operation.values().length
        || algorithm >= Algorithm.values().length
        || (type != 0xFF && type >= ElementType.values().length)) {
      return Optional.empty();
    }
    byte[] name = new byte[LOAN_AT - NAME_AT];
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
    Header header = new Header(in.getLong(0), in.getInt(48), in.getLong(16), call);
    return Optional.of(new Numbered(header, in.getLong(8)));
  }
}
