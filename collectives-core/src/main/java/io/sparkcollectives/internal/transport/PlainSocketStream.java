package io.sparkcollectives.internal.transport;

import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;

/** An unencrypted socket. */
public record PlainSocketStream(SocketChannel channel) implements SocketStream {
  @Override
  public int read(ByteBuffer into) throws IOException {
    int count = channel.read(into);
    if (count < 0) {
      throw new EOFException("the connection was closed");
    }
    return count;
  }

  @Override
  public boolean write(ByteBuffer from) throws IOException {
    if (from.hasRemaining()) {
      channel.write(from);
    }
    return !from.hasRemaining();
  }

  @Override
  public boolean write(ByteBuffer[] parts) throws IOException {
    channel.write(parts);
    return !parts[parts.length - 1].hasRemaining();
  }
}
