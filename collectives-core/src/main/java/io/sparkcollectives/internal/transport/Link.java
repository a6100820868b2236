package io.sparkcollectives.internal.transport;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import org.jspecify.annotations.Nullable;

/**
 * A connection that carries segments, the pieces of messages, between two ranks. Both ends cut a
 * message alike, so the receiver knows each segment's size. Nothing here blocks or allocates, and
 * only one thread at a time may call it.
 */
public interface Link extends Closeable {
  /** The bytes that a segment may hold beyond its elements, for a header. */
  int HEADROOM = 128;

  /**
   * Claims memory for the next segment, to fill and then {@link #flush}; null if there is no room
   * yet. The previous segment must have left.
   */
  @Nullable Segment claim(int bytes) throws IOException;

  /** Sends what it can; true once the claimed segment has left. */
  boolean flush() throws IOException;

  /** Reads what it can of the next segment, which may come back partly filled. */
  Segment receive(int bytes) throws IOException;

  /** Whether any byte of the next segment has arrived. Only for use between two messages. */
  boolean hasArrived() throws IOException;

  /** Ends the use of a segment that has arrived whole. */
  void release();

  /** Makes the selector wake when reading, or else writing, can go on; true if it can already. */
  boolean watch(Selector selector, boolean reading) throws IOException;

  /** Undoes {@link #watch}. */
  void unwatch(Selector selector) throws IOException;

  /** The bytes sent so far. Any thread may call this. */
  long bytesWritten();

  long bytesRead();

  SocketChannel socket();

  @Override
  void close();
}
