package io.sparkcollectives.internal.transport;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import org.jspecify.annotations.Nullable;

/**
 * Segments between two ranks, in order. Both ends cut a message alike, so the receiver knows each
 * segment's size. Nothing here blocks or allocates, and only one thread at a time may call it.
 */
public interface Link extends Closeable {
  /** What a segment may hold beyond its elements, for a header. */
  int HEADROOM = 128;

  /**
   * Memory for the next segment, to fill and then {@link #flush}; null if there is no room yet. The
   * last one must have left.
   */
  @Nullable Segment claim(int bytes) throws IOException;

  /** Sends what it can; true once the claimed segment has left. */
  boolean flush() throws IOException;

  /** Reads what it can of the next segment, which may come back partly filled. */
  Segment receive(int bytes) throws IOException;

  /** Ends the use of a segment that has arrived whole. */
  void release();

  /**
   * Makes the selector wake when reading, or else writing, can go on; true if that is so already.
   * Call it twice for both.
   */
  boolean watch(Selector selector, boolean reading) throws IOException;

  /** Undoes {@link #watch}. */
  void unwatch(Selector selector) throws IOException;

  /** Any thread may ask. */
  long bytesWritten();

  long bytesRead();

  SocketChannel socket();

  @Override
  void close();
}
