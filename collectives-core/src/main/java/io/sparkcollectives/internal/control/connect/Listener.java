package io.sparkcollectives.internal.control.connect;

import io.sparkcollectives.internal.settings.PortRange;
import io.sparkcollectives.internal.transport.PlainSocketStream;
import io.sparkcollectives.internal.transport.SharedLink;
import io.sparkcollectives.internal.transport.SocketWaiter;
import io.sparkcollectives.internal.transport.TlsSocketStream;
import io.sparkcollectives.internal.util.Resources;
import java.io.IOException;
import java.net.BindException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.time.Duration;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.LockSupport;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A server port that all ranks in a JVM share, open while any of them needs it. One thread runs
 * every handshake without blocking, so an unauthenticated client costs a fixed few bytes, for a
 * bounded time, and delays nobody.
 */
public final class Listener {
  private static final Logger LOG = LoggerFactory.getLogger(Listener.class);
  private static final int MAX_PENDING = 1024;
  private static final Duration HANDSHAKE_LIMIT = Duration.ofSeconds(30);

  /** The failed accepts in a row, about two seconds' worth, after which the handlers are told. */
  private static final int FAILED_ACCEPTS_TO_REPORT = 200;

  private static final Map<Endpoint, Listener> OPEN = new HashMap<>();

  private record Endpoint(InetAddress address, PortRange ports) {}

  private record Pending(
      SocketChannel channel, byte[] challenge, ByteBuffer handshake, long since) {}

  private final Endpoint key;
  private final ServerSocketChannel server;
  private final Selector selector;
  private final List<ConnectionHandler> handlers = new CopyOnWriteArrayList<>();
  private final Map<SocketChannel, Pending> pending = new LinkedHashMap<>();
  private final Thread thread;
  private volatile boolean closed;
  private int failedAccepts;

  private Listener(Endpoint key) throws IOException {
    OpenFiles.prepare();
    this.key = key;
    this.server = bind(key);
    this.selector = Selector.open();
    server.configureBlocking(false).register(selector, SelectionKey.OP_ACCEPT);
    this.thread = Resources.startDaemon("listener", this::serve);
  }

  public static synchronized Listener open(
      InetAddress address, PortRange ports, ConnectionHandler handler) throws IOException {
    Endpoint key = new Endpoint(address, ports);
    Listener listener = OPEN.get(key);
    if (listener == null) {
      listener = new Listener(key);
      OPEN.put(key, listener);
    }
    listener.handlers.add(handler);
    return listener;
  }

  public static synchronized void leave(Listener listener, ConnectionHandler handler) {
    if (listener.handlers.remove(handler) && listener.handlers.isEmpty()) {
      OPEN.remove(listener.key);
      listener.closed = true;
      listener.selector.wakeup();
      Resources.awaitEnd(listener.thread);
    }
  }

  public int port() {
    return server.socket().getLocalPort();
  }

  private static ServerSocketChannel bind(Endpoint key) throws IOException {
    String reason = "";
    for (int port = key.ports().first(); port <= key.ports().last(); port++) {
      ServerSocketChannel server = ServerSocketChannel.open();
      try {
        server.setOption(StandardSocketOptions.SO_REUSEADDR, true);
        return server.bind(new InetSocketAddress(key.address(), port), 4096);
      } catch (IOException e) {
        server.close();
        reason = String.valueOf(e.getMessage());
      }
    }
    String text =
        "cannot listen on %s, ports %s-%s (%s). Each executor on a host, and the driver, needs one"
            + " port; check the settings 'ports' and 'bindAddress'";
    String host = key.address().getHostAddress();
    throw new BindException(text.formatted(host, key.ports().first(), key.ports().last(), reason));
  }

  private void serve() {
    try (selector;
        server) {
      while (!closed) {
        selector.select(1000);
        for (SelectionKey ready : selector.selectedKeys()) {
          if (ready.attachment() instanceof Pending connection && ready.isValid()) {
            readHello(ready, connection);
          }
        }
        selector.selectedKeys().clear();
        acceptSome();
        dropOldest();
      }
    } catch (IOException e) {
      LOG.warn("The listener on {} has stopped", key.address(), e);
    } finally {
      pending.keySet().forEach(Resources::closeQuietly);
    }
  }

  /** Accepts a few at a time, so that a flood cannot evict a peer before its hello is read. */
  private void acceptSome() {
    for (int i = 0; i < 16; i++) {
      SocketChannel channel = null;
      try {
        channel = server.accept();
        failedAccepts = 0;
        if (channel == null) {
          return;
        }
        channel.configureBlocking(false);
        channel.setOption(StandardSocketOptions.TCP_NODELAY, true);
        byte[] challenge = Handshake.random(Handshake.NONCE_BYTES);
        ByteBuffer reply = ByteBuffer.allocate(Handshake.BYTES);
        Pending connection = new Pending(channel, challenge, reply, System.nanoTime());
        channel.write(ByteBuffer.wrap(challenge));
        channel.register(selector, SelectionKey.OP_READ, connection);
        pending.put(channel, connection);
      } catch (IOException e) {
        Resources.closeQuietly(channel);
        if (channel == null) {
          acceptFailed(e);
          return;
        }
      }
    }
  }

  private void acceptFailed(IOException reason) {
    // Unauthenticated clients may hold the descriptors, and they are dropped in time.
    if (pending.isEmpty() && ++failedAccepts == FAILED_ACCEPTS_TO_REPORT) {
      OpenFiles.remedy(reason)
          .ifPresent(text -> handlers.forEach(handler -> handler.cannotAccept(text)));
    }
    LockSupport.parkNanos(Duration.ofMillis(10).toNanos()); // Retrying at once would only spin.
  }

  private void dropOldest() {
    for (Iterator<Pending> oldest = pending.values().iterator(); oldest.hasNext(); ) {
      Pending connection = oldest.next();
      if (pending.size() <= MAX_PENDING
          && System.nanoTime() - connection.since() < HANDSHAKE_LIMIT.toNanos()) {
        return;
      }
      oldest.remove();
      Resources.closeQuietly(connection.channel());
    }
  }

  private void readHello(SelectionKey ready, Pending connection) {
    boolean admitted = false;
    try {
      new PlainSocketStream(connection.channel()).read(connection.handshake());
      if (connection.handshake().hasRemaining()) {
        return;
      }
      ready.cancel();
      admitted = admit(connection);
    } catch (IOException e) {
      LOG.debug("A connection ended before its handshake", e);
    } catch (RuntimeException | Error e) {
      LOG.warn("A handshake failed, and the listener goes on", e);
    }
    pending.remove(connection.channel());
    if (!admitted) {
      Resources.closeQuietly(connection.channel());
    }
  }

  private boolean admit(Pending connection) throws IOException {
    byte[] signed = connection.handshake().array();
    Optional<Handshake> handshake = Handshake.parse(signed);
    for (ConnectionHandler handler : handlers) {
      Optional<byte[]> secret = handshake.flatMap(handler::secretFor);
      if (secret.isPresent() && Handshake.verify(secret.get(), connection.challenge(), signed)) {
        SocketChannel channel = connection.channel();
        ByteBuffer shared = handshake.get().offer().map();
        byte[] answer =
            Handshake.answer(secret.get(), connection.challenge(), signed, shared != null);
        channel.write(ByteBuffer.wrap(answer));
        if (shared != null) {
          handler.accept(handshake.get(), new SharedLink(channel, shared, false));
        } else if (handshake.get().encrypted()) {
          Resources.startDaemon("tls", () -> encrypt(handler, handshake.get(), channel));
        } else {
          handler.accept(handshake.get(), new PlainSocketStream(channel));
        }
        return true;
      }
    }
    return false;
  }

  private static void encrypt(
      ConnectionHandler handler, Handshake handshake, SocketChannel channel) {
    try (SocketWaiter waiter = new SocketWaiter(channel, HANDSHAKE_LIMIT, () -> {})) {
      handler.accept(handshake, TlsSocketStream.handshake(channel, handler.tls(), false, waiter));
    } catch (IOException | RuntimeException e) {
      LOG.warn(
          "A TLS handshake with rank {} failed: {}", handshake.channel().dialer(), e.toString());
      Resources.closeQuietly(channel);
    }
  }
}
