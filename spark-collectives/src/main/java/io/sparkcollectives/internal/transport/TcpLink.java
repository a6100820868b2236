package io.sparkcollectives.internal.transport;

import io.sparkcollectives.internal.util.Resources;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** A link over one socket. */
public final class TcpLink implements Link {
  private final SocketStream stream;
  private final AtomicLong written = new AtomicLong();
  private long read;
  private @Nullable Segment outgoing;
  private @Nullable Segment incoming;

  public TcpLink(SocketStream stream) {
    this.stream = stream;
  }

  @Override
  public int segmentBytes() {
    return Integer.MAX_VALUE;
  }

  @Override
  public Segment claim(int bytes) {
    outgoing = SegmentPool.take(bytes);
    return outgoing;
  }

  @Override
  public boolean flush() throws IOException {
    if (outgoing == null) {
      return true;
    }
    ByteBuffer bytes = outgoing.bytes();
    int before = bytes.position();
    boolean gone = stream.write(bytes);
    written.lazySet(written.get() + bytes.position() - before);
    if (gone) {
      SegmentPool.give(outgoing);
      outgoing = null;
    }
    return gone;
  }

  @Override
  public Segment receive(int bytes) throws IOException {
    if (incoming == null) {
      incoming = SegmentPool.take(bytes);
    }
    if (incoming.bytes().hasRemaining()) {
      read += stream.read(incoming.bytes());
    }
    return incoming.at(0, incoming.bytes().position());
  }

  @Override
  public void release() {
    SegmentPool.give(incoming);
    incoming = null;
  }

  @Override
  public boolean watch(Selector selector, boolean reading, boolean writing) throws IOException {
    stream
        .channel()
        .register(
            selector, (reading ? SelectionKey.OP_READ : 0) | (writing ? SelectionKey.OP_WRITE : 0));
    // TLS may hold bytes that it has read ahead, but receive takes those before anyone sleeps.
    return false;
  }

  @Override
  public void unwatch(Selector selector) throws IOException {
    stream.channel().register(selector, 0);
  }

  @Override
  public SocketChannel socket() {
    return stream.channel();
  }

  @Override
  public long bytesWritten() {
    return written.get();
  }

  @Override
  public long bytesRead() {
    return read;
  }

  @Override
  public void close() {
    Resources.closeQuietly(stream);
    release();
    SegmentPool.give(outgoing);
    outgoing = null;
  }
}
