package io.sparkcollectives.internal.transport;

import java.io.Closeable;
import java.io.IOException;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.time.Duration;

/** Blocking reads and writes on a non-blocking socket, with a deadline and cancellation. */
public final class SocketWaiter implements Closeable {
  private static final long POLL_MILLIS = 50;

  private final Selector selector;
  private final SelectionKey key;
  private final Runnable checkAbandoned;
  private Duration limit;
  private long started = System.nanoTime();

  /** {@code checkAbandoned} throws if the wait has become pointless. */
  public SocketWaiter(SocketChannel channel, Duration limit, Runnable checkAbandoned)
      throws IOException {
    this.selector = Selector.open();
    this.limit = limit;
    this.checkAbandoned = checkAbandoned;
    try {
      this.key = channel.configureBlocking(false).register(selector, 0);
    } catch (IOException e) {
      selector.close();
      throw e;
    }
  }

  public void restart(Duration newLimit) {
    limit = newLimit;
    started = System.nanoTime();
  }

  public void await(int operation) throws IOException {
    checkAbandoned.run();
    if (System.nanoTime() - started > limit.toNanos()) {
      throw new SocketTimeoutException("no answer within " + limit.toMillis() + " ms");
    }
    key.interestOps(operation);
    selector.select(POLL_MILLIS);
    selector.selectedKeys().clear();
  }

  public byte[] read(SocketStream stream, int count) throws IOException {
    ByteBuffer bytes = ByteBuffer.allocate(count);
    while (bytes.hasRemaining()) {
      if (stream.read(bytes) == 0) {
        await(SelectionKey.OP_READ);
      }
    }
    return bytes.array();
  }

  public void write(SocketStream stream, ByteBuffer bytes) throws IOException {
    while (!stream.write(bytes)) {
      await(SelectionKey.OP_WRITE);
    }
  }

  @Override
  public void close() throws IOException {
    selector.close();
  }
}
