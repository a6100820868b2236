package io.sparkcollectives.internal.control.driver;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.control.connect.ConnectionHandler;
import io.sparkcollectives.internal.control.connect.Handshake;
import io.sparkcollectives.internal.control.connect.Listener;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.ChannelId;
import io.sparkcollectives.internal.control.protocol.ControlChannel;
import io.sparkcollectives.internal.control.protocol.ControlMessage;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.control.protocol.JoinToken;
import io.sparkcollectives.internal.settings.PortRange;
import io.sparkcollectives.internal.transport.SocketStream;
import io.sparkcollectives.internal.transport.TlsIdentity;
import io.sparkcollectives.internal.util.Resources;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetAddress;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The driver's rendezvous server. It introduces the ranks of each gang, watches them, and gives
 * them all one verdict: success, or the first failure. No tensor passes through it. One thread does
 * all of that, and other threads post tasks to it.
 */
public final class Coordinator implements Closeable, ConnectionHandler {
  private static final Logger LOG = LoggerFactory.getLogger(Coordinator.class);
  private static final long TICK_MILLIS = 50;

  /** How long to wait for a rank to close. Closing on unread heartbeats could drop its verdict. */
  private static final long LINGER_MILLIS = 30_000;

  private static final byte[] BEAT = ControlChannel.encode(new ControlMessage.Beat(null));

  private final String host;
  private final InetAddress bindAddress;
  private final byte[] masterSecret = Handshake.random(32);
  private final @Nullable TlsIdentity identity;
  private final GangRegistry gangs;
  private final @Nullable SSLContext tls;
  private final Map<PortRange, Listener> listeners = new HashMap<>();
  private final Set<RankConnection> connections = new HashSet<>();
  private final Queue<Runnable> posted = new ConcurrentLinkedQueue<>();
  private final long started = System.nanoTime();
  private final Selector selector;
  private final Thread thread;
  private volatile boolean closed;

  public Coordinator(String host, InetAddress bindAddress, boolean encrypted, Supervisor supervisor)
      throws IOException {
    this.host = host;
    this.bindAddress = bindAddress;
    this.identity = encrypted ? TlsIdentity.generate() : null;
    this.gangs = new GangRegistry(supervisor, task -> post(() -> task.accept(now())));
    this.tls = identity == null ? null : identity.context();
    this.selector = Selector.open();
    this.thread = Resources.startDaemon("coordinator", this::serve);
  }

  /** A token that admits the ranks of any attempt of an operation. It never expires. */
  public synchronized JoinToken token(long operation, PortRange ports) {
    Listener listener = listeners.get(ports);
    if (listener == null) {
      try {
        listener = Listener.open(bindAddress, ports, this);
      } catch (IOException e) {
        throw new CollectiveException("The driver " + e.getMessage() + ".", e);
      }
      listeners.put(ports, listener);
    }
    return new JoinToken(host, listener.port(), operation, secret(operation), identity);
  }

  /** Starts the {@code startTimeout} of a gang that is about to be launched. */
  public void expect(Attempt attempt, GangSpec spec) {
    post(() -> gangs.expect(attempt, spec, now()));
  }

  /** Ends a gang whose launcher no longer wants it, unless it has ended. */
  public void dismiss(Attempt attempt, String reason) {
    post(() -> gangs.dismiss(attempt, reason, now()));
  }

  private byte[] secret(long operation) {
    return Handshake.hmac(masterSecret, ByteBuffer.allocate(Long.BYTES).putLong(operation).array());
  }

  private void post(Runnable task) {
    posted.add(task);
    selector.wakeup();
  }

  /** The coordinator's clock in milliseconds. It starts at 1, so that 0 can mean "never". */
  private long now() {
    return 1 + TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - started);
  }

  private void serve() {
    long ticked = 0;
    while (!closed) {
      try {
        // Read before the sockets, so that a driver's pause is not taken for a rank's silence.
        long before = now();
        selector.select(connections.isEmpty() && gangs.isEmpty() ? 0 : TICK_MILLIS);
        for (Runnable task = posted.poll(); task != null; task = posted.poll()) {
          task.run();
        }
        for (SelectionKey ready : List.copyOf(selector.selectedKeys())) {
          exchange((RankConnection) ready.attachment());
        }
        selector.selectedKeys().clear();
        if (before - ticked >= TICK_MILLIS) {
          ticked = before;
          List.copyOf(connections).forEach(connection -> checkTimers(connection, before));
          gangs.tick(before);
        }
      } catch (Throwable e) {
        // Every later gang of this driver needs the thread.
        LOG.warn("The rendezvous met an error, and goes on", e);
      }
    }
    posted.forEach(Runnable::run);
    List.copyOf(connections).forEach(this::exchange); // Reads the ranks' last log lines.
    connections.forEach(connection -> connection.channel.close());
    Resources.closeQuietly(selector);
  }

  private void exchange(RankConnection connection) {
    if (!connections.contains(connection)) {
      return;
    }
    try {
      ControlChannel channel = connection.channel;
      for (ControlMessage message = channel.poll(); message != null; message = channel.poll()) {
        connection.heardAt = now();
        gangs.hear(connection, message, connection.heardAt);
      }
      channel.flush();
      channel.watch(selector, connection);
    } catch (IOException e) {
      drop(connection, e);
    } catch (RuntimeException | Error e) {
      drop(connection, new IOException("the driver failed to read its message: " + e, e));
    }
  }

  private void checkTimers(RankConnection connection, long now) {
    if (connection.verdictSentAt == 0 && now - connection.beatSentAt >= connection.beatMillis) {
      connection.beatSentAt = now;
      connection.send(BEAT);
    }
    gangs.dismissIfDue(connection, now);
    long idleSince = connection.peer == null ? connection.heardAt : connection.verdictSentAt;
    if (idleSince != 0 && now - idleSince > LINGER_MILLIS) {
      drop(connection, new IOException("it said nothing"));
    } else {
      exchange(connection);
      if (connection.broken != null) {
        drop(connection, connection.broken);
      }
    }
  }

  private void drop(RankConnection connection, IOException reason) {
    if (connections.remove(connection)) {
      connection.channel.close();
      gangs.lose(connection, reason, now());
    }
  }

  @Override
  public synchronized void close() {
    listeners.values().forEach(listener -> Listener.leave(listener, this));
    closed = true;
    selector.wakeup();
    Resources.awaitEnd(thread);
  }

  @Override
  public Optional<byte[]> secretFor(Handshake handshake) {
    boolean mine =
        handshake.channel().kind() == ChannelId.ChannelKind.CONTROL
            && handshake.encrypted() == (tls != null);
    return mine ? Optional.of(secret(handshake.attempt().operation())) : Optional.empty();
  }

  @Override
  public SSLContext tls() {
    return requireNonNull(tls);
  }

  @Override
  public void accept(Handshake handshake, SocketStream stream) {
    post(() -> addConnection(new RankConnection(handshake.attempt(), stream, now())));
    if (closed) {
      Resources.closeQuietly(stream);
    }
  }

  private void addConnection(RankConnection connection) {
    connections.add(connection);
    exchange(connection);
  }
}
