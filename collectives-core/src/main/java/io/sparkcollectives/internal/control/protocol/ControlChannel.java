package io.sparkcollectives.internal.control.protocol;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.transport.SocketStream;
import io.sparkcollectives.internal.util.Framing;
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

/** Carries control messages on an authenticated stream, framed by {@link Framing}. Never blocks. */
public final class ControlChannel implements Closeable {
  public static final int MAX_FRAME = 32 << 20;

  private final SocketStream stream;
  private final Queue<ByteBuffer> outbox = new ArrayDeque<>();
  private final ByteBuffer length = ByteBuffer.allocate(Framing.PREFIX_BYTES);
  private @Nullable ByteBuffer frame;

  public ControlChannel(SocketStream stream) {
    this.stream = stream;
  }

  public static byte[] encode(ControlMessage message) {
    byte[] body = JavaObjects.write(message);
    ByteBuffer frame = ByteBuffer.allocate((int) Framing.size(body.length));
    Framing.add(frame, body.length).put(body);
    return frame.array();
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

  public void send(ControlMessage message) throws IOException {
    send(encode(message));
  }

  /** Sends the result of {@link #encode}, which several channels may share. */
  public void send(byte[] encoded) throws IOException {
    outbox.add(ByteBuffer.wrap(encoded));
    flush();
  }

  /** Writes what the socket takes, and returns whether everything has left. */
  public boolean flush() throws IOException {
    while (!outbox.isEmpty() && stream.write(outbox.element())) {
      outbox.remove();
    }
    return outbox.isEmpty();
  }

  /** The next message; null until all of it has arrived. */
  public @Nullable ControlMessage poll() throws IOException {
    if (frame == null) {
      if (!fill(length)) {
        return null;
      }
      long bytes = Framing.length(length.flip());
      if (bytes <= 0 || bytes > MAX_FRAME) {
        throw new IOException(
            "a control message claims " + bytes + " bytes; the limit is " + MAX_FRAME);
      }
      frame = ByteBuffer.allocate((int) Framing.size(bytes)).put(length.flip());
      length.clear();
    }
    if (!fill(frame)) {
      return null;
    }
    ByteBuffer record = requireNonNull(Framing.next(frame.flip()));
    byte[] body = new byte[record.remaining()];
    record.get(body);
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
    int interest = SelectionKey.OP_READ | (outbox.isEmpty() ? 0 : SelectionKey.OP_WRITE);
    stream.channel().register(selector, interest, attachment);
  }

  @Override
  public void close() {
    Resources.closeQuietly(stream);
  }
}
