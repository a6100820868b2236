package io.sparkcollectives.internal.transport;

import io.sparkcollectives.Span;
import io.sparkcollectives.internal.storage.SharedFile;
import io.sparkcollectives.internal.util.Resources;
import java.io.EOFException;
import java.io.IOException;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * A link through memory that both ranks have mapped, with one ring for each direction. The socket
 * carries no data: a byte on it wakes a sleeping peer, and its end shows that the peer is gone.
 *
 * <p>Positions count on without wrapping. A segment that starts in the ring may run over its end,
 * into spare room, and the next then starts a new lap. So a segment is never split, and where it
 * starts does not depend on its size, on which the ranks might disagree.
 *
 * <p>Each direction also has a few slots. Their receiver writes its results into them, so that
 * every trip of a cache line carries data.
 */
public final class SharedLink implements Link {
  private static final VarHandle LONGS =
      MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());
  private static final int LINE = 64;
  public static final int SEGMENTS_IN_RING = 4;
  public static final int SLOTS = 4;

  // Each half starts with three words that its sender writes, on cache lines of their own.
  private static final int PUBLISHED = 0;
  private static final int RELEASED = 2 * LINE;
  private static final int ASLEEP = 4 * LINE;
  private static final int RING = 6 * LINE;

  private final SocketChannel socket;
  private final ByteBuffer memory;
  private final int segmentBytes;
  private final int ringBytes;
  private final int slotBytes;
  private final int own;
  private final int peers;
  private final Segment outgoing;
  private final Segment incoming;
  private final Segment[] ownSlots;
  private final Segment[] peersSlots;
  private final ByteBuffer bell = ByteBuffer.allocate(16);
  private final AtomicLong written = new AtomicLong();
  private long claimedEnd;
  private long releasedByPeer;
  private long awaited;
  private long read;
  private long receivedEnd;
  private boolean lends = true;
  private boolean peerGone;
  private boolean closed;

  /**
   * The bytes of a link.
   *
   * @param segmentBytes a power of two
   * @param crowded whether ranks take turns on the cores. Each slot is then a whole segment, so
   *     that a turn gets more done. Otherwise all slots together are one, and stay in the cache.
   */
  public static int memoryFor(int segmentBytes, boolean crowded) {
    return 2 * (RING + segmentsInHalf(crowded) * segmentBytes + HEADROOM);
  }

  private static int segmentsInHalf(boolean crowded) {
    return SEGMENTS_IN_RING + 1 + (crowded ? SLOTS : 1);
  }

  /** Takes over both. The memory has a size from {@link #memoryFor}, and starts as zeros. */
  public SharedLink(SocketChannel socket, ByteBuffer memory, boolean dialed) {
    int half = memory.capacity() / 2;
    this.socket = socket;
    this.memory = memory;
    // Only one of the two counts of segments divides the room.
    int room = half - RING - HEADROOM;
    boolean crowded = room % segmentsInHalf(true) == 0;
    this.segmentBytes = room / segmentsInHalf(crowded);
    this.slotBytes = crowded ? segmentBytes : segmentBytes / SLOTS;
    this.ringBytes = SEGMENTS_IN_RING * segmentBytes;
    this.own = dialed ? 0 : half;
    this.peers = half - own;
    this.outgoing = new Segment(memory.slice(own + RING, half - RING));
    this.incoming = new Segment(memory.slice(peers + RING, half - RING));
    this.ownSlots = slotsFrom(own + half - SLOTS * slotBytes);
    this.peersSlots = slotsFrom(peers + half - SLOTS * slotBytes);
  }

  private Segment[] slotsFrom(int start) {
    Segment[] slots = new Segment[SLOTS];
    Arrays.setAll(slots, i -> new Segment(memory.slice(start + i * slotBytes(), slotBytes())));
    return slots;
  }

  public int slotBytes() {
    return slotBytes;
  }

  /** The peer's from the flush of a segment that announces it, until that segment's release. */
  public Segment ownSlot(int index) {
    return ownSlots[index];
  }

  public Segment peersSlot(int index) {
    return peersSlots[index];
  }

  /** Whether a {@link Loan} can stand for these blocks. */
  public boolean canLend(Span[] blocks) {
    for (Span block : blocks) {
      SharedFile file = block.storage().sharedFile();
      if (file == null || !file.isOpen()) {
        return false;
      }
    }
    return lends && Loan.bytesFor(blocks.length) <= segmentBytes;
  }

  /** For a peer that cannot map this process's files. */
  public void stopLending() {
    lends = false;
  }

  /** The most that one segment should hold. Both ends give the same. */
  public int segmentBytes() {
    return segmentBytes;
  }

  private int offset(long position) {
    return (int) position & (ringBytes - 1);
  }

  private long after(long position, int bytes) {
    return position + Math.min((bytes + LINE - 1) & -LINE, ringBytes - offset(position));
  }

  @Override
  public @Nullable Segment claim(int bytes) throws IOException {
    claimedEnd = after(written.get(), bytes);
    return isReleased(claimedEnd - ringBytes) ? outgoing.at(offset(written.get()), 0) : null;
  }

  /** Whether the peer is done with all that had been sent when {@link #bytesWritten} was this. */
  public boolean isReleased(long position) throws EOFException {
    if (position > releasedByPeer) {
      releasedByPeer = (long) LONGS.getVolatile(memory, peers + RELEASED);
    }
    if (position <= releasedByPeer) {
      return true;
    }
    awaited = position;
    checkPeer();
    return false;
  }

  @Override
  public boolean flush() {
    written.lazySet(claimedEnd);
    announce(PUBLISHED, claimedEnd);
    return true;
  }

  @Override
  public Segment receive(int bytes) throws IOException {
    receivedEnd = after(read, bytes);
    if (hasArrived()) {
      return incoming.at(offset(read), bytes);
    }
    checkPeer();
    return incoming.at(0, 0);
  }

  private boolean hasArrived() {
    return (long) LONGS.getVolatile(memory, peers + PUBLISHED) > read;
  }

  @Override
  public void release() {
    read = receivedEnd;
    announce(RELEASED, read);
  }

  /** The peer marks itself asleep before its last look, so one of us always sees the other. */
  private void announce(int word, long position) {
    LONGS.setVolatile(memory, own + word, position);
    if ((long) LONGS.getVolatile(memory, peers + ASLEEP) != 0
        && LONGS.compareAndSet(memory, peers + ASLEEP, 1L, 0L)) {
      try {
        socket.write(bell.clear().limit(1));
      } catch (IOException e) {
        peerGone = true;
      }
    }
  }

  private void checkPeer() throws EOFException {
    if (peerGone) {
      throw new EOFException("the connection was closed");
    }
  }

  @Override
  public boolean watch(Selector selector, boolean reading) throws IOException {
    socket.register(selector, SelectionKey.OP_READ);
    LONGS.setVolatile(memory, own + ASLEEP, 1L);
    return reading ? hasArrived() : (long) LONGS.getVolatile(memory, peers + RELEASED) >= awaited;
  }

  @Override
  public void unwatch(Selector selector) throws IOException {
    LONGS.setVolatile(memory, own + ASLEEP, 0L);
    socket.register(selector, 0);
    try {
      peerGone |= socket.read(bell.clear()) < 0;
    } catch (IOException e) {
      peerGone = true;
    }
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
  public SocketChannel socket() {
    return socket;
  }

  @Override
  public void close() {
    if (!closed) {
      closed = true;
      Resources.closeQuietly(socket);
      SharedFile.unmap(memory);
    }
  }
}
