package io.sparkcollectives.internal.control.rank;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.control.connect.ConnectionHandler;
import io.sparkcollectives.internal.control.connect.Handshake;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.ChannelId;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.SocketStream;
import io.sparkcollectives.internal.transport.TcpLink;
import io.sparkcollectives.internal.util.Resources;
import java.io.Closeable;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;

/** The connections that peers have opened to one rank, until its engine takes them. */
final class IncomingLinks implements ConnectionHandler, Closeable {
  private final Attempt attempt;
  private final int rank;
  private final byte[] secret;
  private final @Nullable SSLContext tls;
  private final Runnable onArrival;
  private final Consumer<String> onExhausted;
  private final Map<ChannelId, Link> arrived = new HashMap<>();
  private boolean closed;

  IncomingLinks(
      Attempt attempt,
      int rank,
      byte[] secret,
      @Nullable SSLContext tls,
      Runnable onArrival,
      Consumer<String> onExhausted) {
    this.onExhausted = onExhausted;
    this.attempt = attempt;
    this.rank = rank;
    this.secret = secret;
    this.tls = tls;
    this.onArrival = onArrival;
  }

  @Override
  public Optional<byte[]> secretFor(Handshake handshake) {
    boolean mine =
        handshake.attempt().equals(attempt)
            && handshake.channel().kind() != ChannelId.Kind.CONTROL
            && handshake.channel().acceptor() == rank
            && handshake.encrypted() == (tls != null);
    return mine ? Optional.of(secret) : Optional.empty();
  }

  @Override
  public SSLContext tls() {
    return requireNonNull(tls);
  }

  @Override
  public void accept(Handshake handshake, SocketStream stream) {
    accept(handshake, new TcpLink(stream));
  }

  @Override
  public synchronized void accept(Handshake handshake, Link link) {
    Resources.closeQuietly(closed ? link : arrived.put(handshake.channel(), link));
    onArrival.run();
  }

  @Override
  public void cannotAccept(String remedy) {
    onExhausted.accept(remedy);
  }

  synchronized @Nullable Link take(ChannelId channel) {
    return arrived.remove(channel);
  }

  @Override
  public synchronized void close() {
    closed = true;
    arrived.values().forEach(Resources::closeQuietly);
    arrived.clear();
  }
}
