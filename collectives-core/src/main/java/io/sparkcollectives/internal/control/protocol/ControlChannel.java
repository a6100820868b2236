package io.sparkcollectives.internal.control.protocol;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.transport.SocketStream;
import io.sparkcollectives.internal.util.JavaObjects;
import io.sparkcollectives.internal.util.Resources;
import java.io.ByteArrayInputStream;
import java.io.Closeable;
import java.io.IOException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.util.ArrayDeque;
import java.util.Queue;
import org.jspecify.annotations.Nullable;

/** Messages on an authenticated stream, each a length and a serialized record. Never blocks. */
public final class ControlChannel implements Closeable {
  public static final int MAX_FRAME = 32 << 20;

  private final SocketStream stream;
  private final Queue<ByteBuffer> outbox = new ArrayDeque<>();
  private final ByteBuffer length = ByteBuffer.allocate(Integer.BYTES);
  private @Nullable ByteBuffer frame;

  public ControlChannel(SocketStream stream) {
    this.stream = stream;
  }

  public static byte[] encode(ControlMessage message) {
    byte[] body = JavaObjects.write(message);
    return ByteBuffer.allocate(Integer.BYTES + body.length).putInt(body.length).put(body).array();
  }

  public static ControlMessage decode(byte[] body) throws IOException {
    try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(body))) {
      in.setObjectInputFilter(
          seen ->
              seen.depth() <= 16
                      && seen.arrayLength() <= body.length
                      && isAllowed(seen.serialClass())
                  ? ObjectInputFilter.Status.ALLOWED
                  : ObjectInputFilter.Status.REJECTED);
      return (ControlMessage) requireNonNull(in.readObject());
    } catch (ClassNotFoundException | RuntimeException e) {
      throw new IOException("a control message is malformed: " + e, e);
    }
  }

  private static boolean isAllowed(@Nullable Class<?> type) {
    if (type != null && type.isArray()) {
      return isAllowed(type.getComponentType());
    }
    return type == null
        || type.isPrimitive()
        || type == Enum.class
        || ((type.isRecord() || type.isEnum())
            && type.getPackageName().equals(ControlMessage.class.getPackageName()));
  }

  public void send(byte[] encoded) throws IOException {
    outbox.add(ByteBuffer.wrap(encoded));
    flush();
  }

  public void flush() throws IOException {
    while (!outbox.isEmpty() && stream.write(outbox.element())) {
      outbox.remove();
    }
  }

  /** The next message, if all of it has arrived. */
  public @Nullable ControlMessage poll() throws IOException {
    if (frame == null) {
      if (!fill(length)) {
        return null;
      }
      int bytes = length.getInt(0);
      if (bytes <= 0 || bytes > MAX_FRAME) {
        throw new IOException(
            "a control message claims " + bytes + " bytes; the limit is " + MAX_FRAME);
      }
      frame = ByteBuffer.allocate(bytes);
      length.clear();
    }
    if (!fill(frame)) {
      return null;
    }
    byte[] body = frame.array();
    frame = null;
    return decode(body);
  }

  private boolean fill(ByteBuffer buffer) throws IOException {
    while (buffer.hasRemaining()) {
      if (stream.read(buffer) == 0) {
        return false;
      }
    }
    return true;
  }

  public void watch(Selector selector, @Nullable Object attachment) throws IOException {
    stream
        .channel()
        .register(
            selector,
            SelectionKey.OP_READ | (outbox.isEmpty() ? 0 : SelectionKey.OP_WRITE),
            attachment);
  }

  @Override
  public void close() {
    Resources.closeQuietly(stream);
  }
}
