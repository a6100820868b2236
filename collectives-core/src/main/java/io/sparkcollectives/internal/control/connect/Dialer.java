package io.sparkcollectives.internal.control.connect;

import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.ChannelId;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.storage.SharedFile;
import io.sparkcollectives.internal.transport.PlainSocketStream;
import io.sparkcollectives.internal.transport.SocketStream;
import io.sparkcollectives.internal.transport.SocketWaiter;
import io.sparkcollectives.internal.transport.TlsSocketStream;
import io.sparkcollectives.internal.util.Resources;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;

/** Opens a rank's outgoing connections, and authenticates both ends with a {@link Handshake}. */
public final class Dialer {
  /** How long to retry, so that the driver can first report a dead or frozen peer by name. */
  private static final Duration GRACE = Duration.ofSeconds(2);

  private final Attempt attempt;
  private final byte[] secret;
  private final @Nullable SSLContext tls;
  private final Duration answerLimit;
  private final Duration connectLimit;

  public Dialer(Attempt attempt, byte[] secret, @Nullable SSLContext tls, GangSpec spec) {
    this.attempt = attempt;
    this.secret = secret;
    this.tls = tls;
    this.answerLimit = Duration.ofMillis(spec.heartbeatMillis()).plus(GRACE);
    this.connectLimit = Duration.ofMillis(Math.min(spec.startMillis(), answerLimit.toMillis()));
  }

  /** A new connection. {@code sharing} says that the peer has mapped the offered memory. */
  public record Connection(SocketStream stream, boolean sharing) {}

  /** Tries each address of the host; the exception lists them, each with its reason. */
  public Connection dial(
      String host, int port, ChannelId channel, SharedFile.Offer offer, Runnable checkAbandoned)
      throws IOException {
    Map<String, String> tried = new LinkedHashMap<>();
    Handshake handshake = new Handshake(attempt, channel, tls != null, offer);
    long started = System.nanoTime();
    do {
      try {
        for (InetAddress address : InetAddress.getAllByName(host)) {
          try {
            return connect(new InetSocketAddress(address, port), handshake, checkAbandoned);
          } catch (IOException e) {
            String name = Addresses.describe(address.getHostAddress(), port);
            tried.put(name, name + " (" + e.getMessage() + ")");
          }
        }
      } catch (UnknownHostException e) {
        tried.put(host, Addresses.describe(host, port) + " (unknown host)");
      }
      LockSupport.parkNanos(Duration.ofMillis(100).toNanos());
      checkAbandoned.run();
    } while (System.nanoTime() - started < GRACE.toNanos());
    throw new IOException("tried " + String.join(", ", tried.values()));
  }

  private Connection connect(
      InetSocketAddress address, Handshake handshake, Runnable checkAbandoned) throws IOException {
    SocketChannel channel = SocketChannel.open();
    try (SocketWaiter waiter = new SocketWaiter(channel, connectLimit, checkAbandoned)) {
      channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
      channel.connect(address);
      while (!channel.finishConnect()) {
        waiter.await(SelectionKey.OP_CONNECT);
      }
      waiter.restart(answerLimit);
      SocketStream plain = new PlainSocketStream(channel);
      byte[] challenge = waiter.read(plain, Handshake.NONCE_BYTES);
      byte[] signed = handshake.sign(secret, challenge);
      waiter.write(plain, ByteBuffer.wrap(signed));
      byte[] answer = waiter.read(plain, Handshake.PROOF_BYTES);
      boolean sharing =
          MessageDigest.isEqual(answer, Handshake.answer(secret, challenge, signed, true));
      if (!sharing
          && !MessageDigest.isEqual(answer, Handshake.answer(secret, challenge, signed, false))) {
        throw new IOException("what answers there is not of this gang");
      }
      return new Connection(
          tls == null || sharing ? plain : TlsSocketStream.handshake(channel, tls, true, waiter),
          sharing);
    } catch (IOException | RuntimeException e) {
      Resources.closeQuietly(channel);
      throw e;
    }
  }
}
