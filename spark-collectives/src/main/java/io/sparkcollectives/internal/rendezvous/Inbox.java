package io.sparkcollectives.internal.rendezvous;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.TcpLink;
import io.sparkcollectives.internal.transport.Wire;
import io.sparkcollectives.internal.util.Resources;
import java.io.Closeable;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;

/** The connections that peers have opened to one rank, until its engine takes them. */
final class Inbox implements Route, Closeable {
  private final Attempt attempt;
  private final int rank;
  private final byte[] secret;
  private final @Nullable SSLContext tls;
  private final Runnable onArrival;
  private final Consumer<String> onExhausted;
  private final Map<ChannelId, Link> arrived = new HashMap<>();
  private boolean closed;

  Inbox(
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
  public Optional<byte[]> secretFor(Hello hello) {
    boolean mine =
        hello.attempt().equals(attempt)
            && hello.channel().kind() != ChannelId.Kind.CONTROL
            && hello.channel().acceptor() == rank
            && hello.encrypted() == (tls != null);
    return mine ? Optional.of(secret) : Optional.empty();
  }

  @Override
  public SSLContext tls() {
    return requireNonNull(tls);
  }

  @Override
  public void accept(Hello hello, Wire wire) {
    accept(hello, new TcpLink(wire));
  }

  @Override
  public synchronized void accept(Hello hello, Link link) {
    Resources.closeQuietly(closed ? link : arrived.put(hello.channel(), link));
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
