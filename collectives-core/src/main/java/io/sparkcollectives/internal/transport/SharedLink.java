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
 * A link through memory that both ranks have mapped, with one ring buffer for each direction. The
 * socket carries no data: a byte on it wakes a sleeping peer, and its end shows a lost peer.
 *
 * <p>Positions grow without wrapping. A segment that starts in the ring may run over its end, into
 * spare room, and the next then starts a new lap. So a segment is never split, and its start does
 * not depend on its size, on which the ranks might disagree.
 *
 * <p>Each direction also has a few slots, for replies in place: their receiver writes its results
 * into them, so that every trip of a cache line carries data.
 */
public final class SharedLink implements Link {
  private static final VarHandle LONGS =
      MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());
  private static final int CACHE_LINE = 64;
  public static final int SEGMENTS_IN_RING = 4;
  public static final int SLOTS = 4;

  // Each half starts with three words that its sender writes, on cache lines of their own.
  private static final int PUBLISHED = 0;
  private static final int RELEASED = 2 * CACHE_LINE;
  private static final int ASLEEP = 4 * CACHE_LINE;
  private static final int RING = 6 * CACHE_LINE;

  private final SocketChannel socket;
  private final ByteBuffer memory;
  private final int segmentBytes;
  private final int ringBytes;
  private final int slotBytes;
  private final int ownHalf;
  private final int peersHalf;
  private final Segment outgoing;
  private final Segment incoming;
  private final Segment[] ownSlots;
  private final Segment[] peersSlots;
  private final ByteBuffer doorbell = ByteBuffer.allocate(16);
  private final AtomicLong written = new AtomicLong();
  private long claimedEnd;
  private long releasedByPeer;
  private long awaited;
  private long read;
  private long receivedEnd;
  private boolean zeroCopyWorks = true;
  private boolean peerGone;
  private boolean closed;

  /**
   * The bytes of shared memory that a link needs.
   *
   * @param segmentBytes a power of two
   * @param crowded whether ranks take turns on the cores. Each slot is then a whole segment, so
   *     that a turn gets more done. Otherwise the slots share one segment, and stay in the cache.
   */
  public static int memoryFor(int segmentBytes, boolean crowded) {
    return 2 * (RING + segmentsInHalf(crowded) * segmentBytes + HEADROOM);
  }

  private static int segmentsInHalf(boolean crowded) {
    return SEGMENTS_IN_RING + 1 + (crowded ? SLOTS : 1);
  }

  /** Takes over the socket and the memory, which is {@link #memoryFor} bytes of zeros. */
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
    this.ownHalf = dialed ? 0 : half;
    this.peersHalf = half - ownHalf;
    this.outgoing = new Segment(memory.slice(ownHalf + RING, half - RING));
    this.incoming = new Segment(memory.slice(peersHalf + RING, half - RING));
    this.ownSlots = slotsFrom(ownHalf + half - SLOTS * slotBytes);
    this.peersSlots = slotsFrom(peersHalf + half - SLOTS * slotBytes);
  }

  private Segment[] slotsFrom(int start) {
    Segment[] slots = new Segment[SLOTS];
    Arrays.setAll(slots, i -> new Segment(memory.slice(start + i * slotBytes(), slotBytes())));
    return slots;
  }

  public int slotBytes() {
    return slotBytes;
  }

  /** One of this end's slots. The peer owns it from the flush of its notice until the release. */
  public Segment ownSlot(int index) {
    return ownSlots[index];
  }

  public Segment peersSlot(int index) {
    return peersSlots[index];
  }

  /** Whether the peer can read these blocks in place, through a {@link ZeroCopyTable}. */
  public boolean canZeroCopy(Span[] blocks) {
    for (Span block : blocks) {
      SharedFile file = block.storage().sharedFile();
      if (file == null || !file.isOpen()) {
        return false;
      }
    }
    return zeroCopyWorks && ZeroCopyTable.bytesFor(blocks.length) <= segmentBytes;
  }

  /** Makes all later messages copies, for a peer that cannot map this process's files. */
  public void disableZeroCopy() {
    zeroCopyWorks = false;
  }

  /** The most bytes that one segment should hold. Both ends agree on it. */
  public int segmentBytes() {
    return segmentBytes;
  }

  private int offset(long position) {
    return (int) position & (ringBytes - 1);
  }

  private long after(long position, int bytes) {
    return position
        + Math.min((bytes + CACHE_LINE - 1) & -CACHE_LINE, ringBytes - offset(position));
  }

  @Override
  public @Nullable Segment claim(int bytes) throws IOException {
    claimedEnd = after(written.get(), bytes);
    return isReleased(claimedEnd - ringBytes) ? outgoing.at(offset(written.get()), 0) : null;
  }

  /** Whether the peer is done with all that had been sent when {@link #bytesWritten} was this. */
  public boolean isReleased(long position) throws EOFException {
    if (position > releasedByPeer) {
      releasedByPeer = (long) LONGS.getVolatile(memory, peersHalf + RELEASED);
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

  @Override
  public boolean hasArrived() {
    return (long) LONGS.getVolatile(memory, peersHalf + PUBLISHED) > read;
  }

  @Override
  public void release() {
    read = receivedEnd;
    announce(RELEASED, read);
  }

  /** Publishes a position and wakes the peer, which sets its ASLEEP word before its last check. */
  private void announce(int word, long position) {
    LONGS.setVolatile(memory, ownHalf + word, position);
    if ((long) LONGS.getVolatile(memory, peersHalf + ASLEEP) != 0
        && LONGS.compareAndSet(memory, peersHalf + ASLEEP, 1L, 0L)) {
      try {
        socket.write(doorbell.clear().limit(1));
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
    LONGS.setVolatile(memory, ownHalf + ASLEEP, 1L);
    return reading
        ? hasArrived()
        : (long) LONGS.getVolatile(memory, peersHalf + RELEASED) >= awaited;
  }

  @Override
  public void unwatch(Selector selector) throws IOException {
    LONGS.setVolatile(memory, ownHalf + ASLEEP, 0L);
    socket.register(selector, 0);
    try {
      peerGone |= socket.read(doorbell.clear()) < 0;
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
