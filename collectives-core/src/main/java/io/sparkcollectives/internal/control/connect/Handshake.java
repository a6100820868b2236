package io.sparkcollectives.internal.control.connect;

import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.ChannelId;
import io.sparkcollectives.internal.storage.SharedFile;
import java.nio.ByteBuffer;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.Arrays;
import java.util.Optional;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/**
 * The handshake that opens every connection. The listener sends a nonce; the dialer answers with a
 * hello of fixed size, its own nonce and an HMAC over all that; the listener answers with another
 * HMAC. Each side so proves that it has the secret without sending it.
 */
public record Handshake(
    Attempt attempt, ChannelId channel, boolean encrypted, SharedFile.Offer offer) {
  static final int NONCE_BYTES = 16;
  static final int PROOF_BYTES = 32;
  private static final int BODY_BYTES = 8 + 16 + 18 + 16 + NONCE_BYTES;
  static final int BYTES = BODY_BYTES + PROOF_BYTES;

  /** "SPKCOLL" and the protocol's version. */
  private static final long MAGIC = 0x53504B434F4C4C02L;

  private static final SecureRandom RANDOM = new SecureRandom();

  public static byte[] random(int count) {
    byte[] bytes = new byte[count];
    RANDOM.nextBytes(bytes);
    return bytes;
  }

  byte[] sign(byte[] secret, byte[] challenge) {
    ByteBuffer out = ByteBuffer.allocate(BYTES).putLong(MAGIC);
    out.putLong(attempt.operation()).putInt(attempt.stage()).putInt(attempt.number());
    out.put((byte) channel.kind().ordinal()).put((byte) (encrypted ? 1 : 0));
    out.putLong(channel.group()).putInt(channel.dialer()).putInt(channel.acceptor());
    out.putInt(offer.pid()).putInt(offer.descriptor()).putLong(offer.name());
    out.put(random(NONCE_BYTES));
    return out.put(proof(secret, 'D', challenge, out.array())).array();
  }

  /** Parses a hello without verifying it. The result serves only to find the secret. */
  static Optional<Handshake> parse(byte[] bytes) {
    ByteBuffer in = ByteBuffer.wrap(bytes);
    if (bytes.length != BYTES || in.getLong() != MAGIC) {
      return Optional.empty();
    }
    Attempt attempt = new Attempt(in.getLong(), in.getInt(), in.getInt());
    int kind = in.get();
    boolean encrypted = in.get() != 0;
    if (kind < 0 || kind >= ChannelId.ChannelKind.values().length) {
      return Optional.empty();
    }
    ChannelId channel =
        new ChannelId(ChannelId.ChannelKind.values()[kind], in.getLong(), in.getInt(), in.getInt());
    SharedFile.Offer offer = new SharedFile.Offer(in.getInt(), in.getInt(), in.getLong());
    return Optional.of(new Handshake(attempt, channel, encrypted, offer));
  }

  static boolean verify(byte[] secret, byte[] challenge, byte[] signed) {
    return MessageDigest.isEqual(
        proof(secret, 'D', challenge, signed), Arrays.copyOfRange(signed, BODY_BYTES, BYTES));
  }

  /** The listener's HMAC, which also tells whether it has mapped the offered shared memory. */
  static byte[] answer(byte[] secret, byte[] challenge, byte[] signed, boolean sharing) {
    return proof(secret, sharing ? 'M' : 'L', challenge, signed);
  }

  private static byte[] proof(byte[] secret, char role, byte[] challenge, byte[] handshake) {
    ByteBuffer message = ByteBuffer.allocate(1 + NONCE_BYTES + BODY_BYTES).put((byte) role);
    return hmac(secret, message.put(challenge).put(handshake, 0, BODY_BYTES).array());
  }

  public static byte[] hmac(byte[] key, byte[] message) {
    try {
      Mac mac = Mac.getInstance("HmacSHA256");
      mac.init(new SecretKeySpec(key, "HmacSHA256"));
      return mac.doFinal(message);
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("This JVM has no HMAC-SHA256", e);
    }
  }
}
