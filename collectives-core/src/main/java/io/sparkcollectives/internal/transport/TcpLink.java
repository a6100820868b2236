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
  private static final ByteBuffer NOTHING = ByteBuffer.allocate(0);

  private final SocketStream stream;
  private final AtomicLong written = new AtomicLong();
  private final ArrivalRate arrivals = new ArrivalRate();

  /** Full if {@link #hasArrived} has taken a byte from the socket. */
  private final ByteBuffer peeked = ByteBuffer.allocate(1);

  private long read;
  private int interest;
  private @Nullable Segment outgoing;
  private @Nullable Segment incoming;

  public TcpLink(SocketStream stream) {
    this.stream = stream;
  }

  @Override
  public Segment claim(int bytes) {
    outgoing = SegmentPool.take(bytes);
    return outgoing;
  }

  @Override
  public boolean flush() throws IOException {
    return flushWith(null);
  }

  /** Sends what it can of any claimed segment, and then of {@code more}; true if all has left. */
  public boolean flushWith(@Nullable ByteBuffer more) throws IOException {
    ByteBuffer first = outgoing == null ? NOTHING : outgoing.bytes();
    ByteBuffer second = more == null ? NOTHING : more;
    int before = first.remaining() + second.remaining();
    boolean gone =
        (first.hasRemaining() && second.hasRemaining())
            ? stream.write(new ByteBuffer[] {first, second})
            : stream.write(first.hasRemaining() ? first : second);
    written.lazySet(written.get() + before - first.remaining() - second.remaining());
    if (!first.hasRemaining()) {
      SegmentPool.give(outgoing);
      outgoing = null;
    }
    return gone;
  }

  /** Reads what it can of the bytes that follow the last segment. */
  public void read(ByteBuffer into) throws IOException {
    if (!peeked.hasRemaining() && into.hasRemaining()) {
      into.put(peeked.clear().get(0));
      read++;
    }
    read += stream.read(into);
  }

  @Override
  public boolean hasArrived() throws IOException {
    if (peeked.hasRemaining()) {
      stream.read(peeked);
    }
    return !peeked.hasRemaining();
  }

  /** How many bytes of the current segment have arrived. */
  public int filled() {
    return incoming == null ? 0 : incoming.bytes().position();
  }

  /** Whether a reader that has found nothing should spin for the missing bytes. */
  public boolean answersSoon(long now, long missing) {
    arrivals.starved(now, read);
    return !arrivals.isWorthSleeping(missing);
  }

  /** The milliseconds to sleep while the missing bytes arrive, or 0 to wake for each packet. */
  public long nap(long missing, long most) {
    return arrivals.nap(missing, most);
  }

  @Override
  public Segment receive(int bytes) throws IOException {
    if (incoming == null) {
      incoming = SegmentPool.take(bytes);
    }
    if (incoming.bytes().hasRemaining()) {
      read(incoming.bytes());
    }
    return incoming.at(0, incoming.bytes().position());
  }

  @Override
  public void release() {
    SegmentPool.give(incoming);
    incoming = null;
  }

  @Override
  public boolean watch(Selector selector, boolean reading) throws IOException {
    interest |= reading ? SelectionKey.OP_READ : SelectionKey.OP_WRITE;
    stream.channel().register(selector, interest);
    // TLS may hold bytes that it has read ahead, but receive takes those before anyone sleeps.
    return false;
  }

  @Override
  public void unwatch(Selector selector) throws IOException {
    interest = 0;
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
