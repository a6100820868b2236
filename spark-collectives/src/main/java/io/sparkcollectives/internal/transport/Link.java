package io.sparkcollectives.internal.transport;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.Selector;

/**
 * Segments between two ranks, in order. Both ends cut a message alike, so the receiver knows each
 * segment's size. Nothing here blocks, and only one thread at a time may call it.
 */
public interface Link extends Closeable {
  /** Memory for the next segment, to fill and then {@link #flush}. The last one must have left. */
  Segment claim(int bytes);

  /** Sends what it can; true once the claimed segment has left. */
  boolean flush() throws IOException;

  /** Reads what it can of the next segment, which may come back partly filled. */
  Segment receive(int bytes) throws IOException;

  /** Ends the use of a segment that has arrived whole. */
  void release();

  /** Makes the selector wake when reading or writing can go on. */
  void watch(Selector selector, boolean reading, boolean writing) throws IOException;

  /** Any thread may ask. */
  long bytesWritten();

  long bytesRead();

  @Override
  void close();
}
