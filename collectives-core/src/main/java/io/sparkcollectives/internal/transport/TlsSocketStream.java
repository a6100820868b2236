package io.sparkcollectives.internal.transport;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.SocketChannel;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLEngine;
import javax.net.ssl.SSLEngineResult;
import javax.net.ssl.SSLEngineResult.HandshakeStatus;

/** A socket under the JDK's TLS 1.3, with both ends showing a certificate. */
public final class TlsSocketStream implements SocketStream {
  private final PlainSocketStream socket;
  private final SSLEngine engine;
  private final ByteBuffer nothing = ByteBuffer.allocate(0);

  // These three buffers are kept flipped, ready for reading.
  private final ByteBuffer arrived;
  private final ByteBuffer decrypted;
  private final ByteBuffer leaving;

  private TlsSocketStream(SocketChannel channel, SSLEngine engine) {
    this.socket = new PlainSocketStream(channel);
    this.engine = engine;
    int packet = engine.getSession().getPacketBufferSize();
    this.arrived = ByteBuffer.allocate(2 * packet).flip();
    this.decrypted = ByteBuffer.allocate(2 * packet).flip();
    this.leaving = ByteBuffer.allocate(2 * packet).flip();
  }

  public static SocketStream handshake(
      SocketChannel channel, SSLContext context, boolean dialed, SocketWaiter waiter)
      throws IOException {
    SSLEngine engine = context.createSSLEngine();
    engine.setEnabledProtocols(new String[] {"TLSv1.3"});
    engine.setUseClientMode(dialed);
    engine.setNeedClientAuth(true);
    engine.beginHandshake();
    TlsSocketStream stream = new TlsSocketStream(channel, engine);
    while (engine.getHandshakeStatus() != HandshakeStatus.NOT_HANDSHAKING) {
      if (engine.getHandshakeStatus() == HandshakeStatus.NEED_WRAP) {
        waiter.write(stream, stream.nothing);
      } else if (!stream.decrypt()) {
        waiter.await(SelectionKey.OP_READ);
      }
    }
    return stream;
  }

  @Override
  public int read(ByteBuffer into) throws IOException {
    int start = into.position();
    while (into.hasRemaining() && (decrypted.hasRemaining() || decrypt())) {
      int count = Math.min(into.remaining(), decrypted.remaining());
      into.put(decrypted.array(), decrypted.position(), count);
      decrypted.position(decrypted.position() + count);
    }
    return into.position() - start;
  }

  /** Decrypts one record or reads towards one; false if neither is possible yet. */
  private boolean decrypt() throws IOException {
    // A long-lived connection renews its keys, and that may need an answer from the reader.
    if (engine.getHandshakeStatus() == HandshakeStatus.NEED_WRAP) {
      write(nothing);
    }
    SSLEngineResult result = engine.unwrap(arrived, decrypted.compact());
    decrypted.flip();
    finish(result);
    if (result.getStatus() != SSLEngineResult.Status.BUFFER_UNDERFLOW) {
      return result.bytesConsumed() > 0
          || result.getHandshakeStatus() != HandshakeStatus.NEED_UNWRAP;
    }
    int count = socket.read(arrived.compact());
    arrived.flip();
    return count > 0;
  }

  @Override
  public boolean write(ByteBuffer from) throws IOException {
    while (socket.write(leaving)) {
      if (!from.hasRemaining() && engine.getHandshakeStatus() != HandshakeStatus.NEED_WRAP) {
        return true;
      }
      SSLEngineResult result = engine.wrap(from, leaving.clear());
      leaving.flip();
      finish(result);
    }
    return false;
  }

  private void finish(SSLEngineResult result) throws EOFException {
    if (result.getStatus() == SSLEngineResult.Status.CLOSED) {
      throw new EOFException("the connection was closed");
    }
    for (Runnable task = engine.getDelegatedTask();
        task != null;
        task = engine.getDelegatedTask()) {
      task.run();
    }
  }

  @Override
  public SocketChannel channel() {
    return socket.channel();
  }
}
