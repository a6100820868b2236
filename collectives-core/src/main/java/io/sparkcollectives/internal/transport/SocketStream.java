package io.sparkcollectives.internal.transport;

import io.sparkcollectives.internal.util.Resources;
import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;

/** An authenticated socket, plain or encrypted. Nothing here blocks. One thread at a time. */
public interface SocketStream extends Closeable {
  /** Reads what has arrived, which may be 0 bytes. Throws EOFException once the peer has closed. */
  int read(ByteBuffer into) throws IOException;

  /** Writes what fits, and tells whether all of it, and all written earlier, has left. */
  boolean write(ByteBuffer from) throws IOException;

  /** Writes the parts in order, in one packet where it can. */
  default boolean write(ByteBuffer[] parts) throws IOException {
    for (ByteBuffer part : parts) {
      if (!write(part)) {
        return false;
      }
    }
    return true;
  }

  SocketChannel channel();

  @Override
  default void close() {
    Resources.closeQuietly(channel());
  }
}
