package io.sparkcollectives.internal.control.rank;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.control.connect.ConnectionHandler;
import io.sparkcollectives.internal.control.connect.Handshake;
import io.sparkcollectives.internal.control.protocol.ChannelId;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.SocketStream;
import io.sparkcollectives.internal.transport.TcpLink;
import io.sparkcollectives.internal.util.Resources;
import java.io.Closeable;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;

/** The connections that peers have opened to one rank, until its engine takes them. */
final class IncomingLinks implements ConnectionHandler, Closeable {
  private final RankIdentity identity;
  private final @Nullable SSLContext tls;
  private final Heartbeat heartbeat;
  private final Map<ChannelId, Link> arrived = new HashMap<>();
  private boolean closed;

  IncomingLinks(RankIdentity identity, @Nullable SSLContext tls, Heartbeat heartbeat) {
    this.identity = identity;
    this.tls = tls;
    this.heartbeat = heartbeat;
  }

  @Override
  public Optional<byte[]> secretFor(Handshake handshake) {
    boolean mine =
        handshake.attempt().equals(identity.attempt())
            && handshake.channel().kind() != ChannelId.ChannelKind.CONTROL
            && handshake.channel().acceptor() == identity.rank()
            && handshake.encrypted() == (tls != null);
    return mine ? Optional.of(identity.token().secret()) : Optional.empty();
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
    heartbeat.wakeSource();
  }

  @Override
  public void cannotAccept(String remedy) {
    heartbeat.reportSoon(
        Failure.of(Failure.Kind.FATAL, identity + " cannot accept a connection. " + remedy));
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
