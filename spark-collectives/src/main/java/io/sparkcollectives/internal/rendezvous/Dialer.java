package io.sparkcollectives.internal.rendezvous;

import io.sparkcollectives.internal.transport.PlainWire;
import io.sparkcollectives.internal.transport.SharedFile;
import io.sparkcollectives.internal.transport.SocketWaiter;
import io.sparkcollectives.internal.transport.TlsWire;
import io.sparkcollectives.internal.transport.Wire;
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
import java.util.stream.Collectors;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;

/** Opens a rank's connections, and proves both ends. */
final class Dialer {
  /** Time for the driver to report a dead or frozen peer, which explains more than we could. */
  private static final Duration GRACE = Duration.ofSeconds(2);

  private final Attempt attempt;
  private final byte[] secret;
  private final @Nullable SSLContext tls;
  private final Duration answerLimit;
  private final Duration connectLimit;

  Dialer(Attempt attempt, byte[] secret, @Nullable SSLContext tls, Terms terms) {
    this.attempt = attempt;
    this.secret = secret;
    this.tls = tls;
    this.answerLimit = Duration.ofMillis(terms.heartbeatMillis()).plus(GRACE);
    this.connectLimit = Duration.ofMillis(Math.min(terms.startMillis(), answerLimit.toMillis()));
  }

  /** {@code sharing} says that the peer has mapped the memory that it was offered. */
  record Answered(Wire wire, boolean sharing) {}

  /** Tries each address of the host; the exception lists them, each with its reason. */
  Answered dial(
      String host, int port, ChannelId channel, SharedFile.Offer offer, Runnable checkAbandoned)
      throws IOException {
    Map<String, String> tried = new LinkedHashMap<>();
    long started = System.nanoTime();
    do {
      try {
        for (InetAddress address : InetAddress.getAllByName(host)) {
          try {
            return connect(
                new InetSocketAddress(address, port),
                new Hello(attempt, channel, tls != null, offer),
                checkAbandoned);
          } catch (IOException e) {
            tried.put(
                Addresses.describe(address.getHostAddress(), port), String.valueOf(e.getMessage()));
          }
        }
      } catch (UnknownHostException e) {
        tried.put(Addresses.describe(host, port), "unknown host");
      }
      LockSupport.parkNanos(Duration.ofMillis(100).toNanos());
      checkAbandoned.run();
    } while (System.nanoTime() - started < GRACE.toNanos());
    throw new IOException(
        tried.entrySet().stream()
            .map(entry -> entry.getKey() + " (" + entry.getValue() + ")")
            .collect(Collectors.joining(", ", "tried ", "")));
  }

  private Answered connect(InetSocketAddress address, Hello hello, Runnable checkAbandoned)
      throws IOException {
    SocketChannel channel = SocketChannel.open();
    try (SocketWaiter waiter = waiter(channel, checkAbandoned)) {
      channel.connect(address);
      while (!channel.finishConnect()) {
        waiter.await(SelectionKey.OP_CONNECT);
      }
      waiter.restart(answerLimit);
      Wire plain = new PlainWire(channel);
      byte[] challenge = waiter.read(plain, Hello.NONCE_BYTES);
      byte[] signed = hello.sign(secret, challenge);
      waiter.write(plain, ByteBuffer.wrap(signed));
      byte[] answer = waiter.read(plain, Hello.PROOF_BYTES);
      boolean sharing =
          MessageDigest.isEqual(answer, Hello.answer(secret, challenge, signed, true));
      if (!sharing
          && !MessageDigest.isEqual(answer, Hello.answer(secret, challenge, signed, false))) {
        throw new IOException("what answers there is not of this gang");
      }
      return new Answered(
          tls == null || sharing ? plain : TlsWire.handshake(channel, tls, true, waiter), sharing);
    } catch (IOException | RuntimeException e) {
      Resources.closeQuietly(channel);
      throw e;
    }
  }

  private SocketWaiter waiter(SocketChannel channel, Runnable checkAbandoned) throws IOException {
    channel.configureBlocking(false);
    channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
    return new SocketWaiter(channel, connectLimit, checkAbandoned);
  }
}
