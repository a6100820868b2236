package io.sparkcollectives.internal.python;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.objects.TensorBytes;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.IntBuffer;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;

/**
 * The connection to a Python worker, whose other end is _channel.py. All numbers are little-endian
 * ints. A request is the counts of its numbers and of its bytes, and then those. A reply is a
 * status and a count of bytes, and then those.
 */
final class WorkerChannel {
  private static final int BUFFER_BYTES = 64 << 10;

  enum Status {
    DONE,
    REFUSED,
    FAILED
  }

  record Request(IntBuffer numbers, byte[] bytes) {
    int next() {
      return numbers.get();
    }

    boolean hasMore() {
      return numbers.hasRemaining();
    }

    /** A count, and then as many numbers. */
    int[] list() {
      int[] values = new int[next()];
      numbers.get(values);
      return values;
    }

    String text() {
      return new String(bytes, StandardCharsets.UTF_8);
    }
  }

  private final SocketChannel socket;
  private final ByteBuffer in = ByteBuffer.allocateDirect(BUFFER_BYTES).flip();
  private final ByteBuffer out =
      ByteBuffer.allocateDirect(BUFFER_BYTES).order(ByteOrder.LITTLE_ENDIAN);

  WorkerChannel(SocketChannel socket) {
    this.socket = socket;
  }

  Request read() throws IOException {
    IntBuffer counts = numbers(2);
    return new Request(numbers(counts.get(0)), take(counts.get(1)));
  }

  private IntBuffer numbers(int count) throws IOException {
    return ByteBuffer.wrap(take(count * Integer.BYTES))
        .order(ByteOrder.LITTLE_ENDIAN)
        .asIntBuffer();
  }

  byte[] take(int count) throws IOException {
    byte[] bytes = new byte[count];
    for (int done = 0; done < count; ) {
      if (!in.hasRemaining()) {
        if (socket.read(in.clear()) < 0) {
          throw new EOFException();
        }
        in.flip();
      }
      int part = Math.min(in.remaining(), count - done);
      in.get(bytes, done, part);
      done += part;
    }
    return bytes;
  }

  void reply(Status status, String text) throws IOException {
    byte[] bytes = text.getBytes(StandardCharsets.UTF_8);
    out.putInt(status.ordinal()).putInt(bytes.length);
    put(bytes);
    flush();
  }

  /** The reply's bytes are the tensors' headers, and their elements follow it. */
  void reply(List<Tensor> results) throws IOException {
    out.putInt(Status.DONE.ordinal())
        .putInt(results.size() * TensorBytes.HEADER_INTS * Integer.BYTES);
    for (Tensor result : results) {
      put(
          Span.of(Tensor.of(Arrays.copyOf(TensorBytes.header(result), TensorBytes.HEADER_INTS)))
              .toBytes());
    }
    for (Tensor result : results) {
      for (Iterator<byte[]> parts = TensorBytes.elements(result, BUFFER_BYTES); parts.hasNext(); ) {
        put(parts.next());
      }
    }
    flush();
  }

  private void put(byte[] bytes) throws IOException {
    for (int done = 0; done < bytes.length; ) {
      if (!out.hasRemaining()) {
        flush();
      }
      int part = Math.min(out.remaining(), bytes.length - done);
      out.put(bytes, done, part);
      done += part;
    }
  }

  private void flush() throws IOException {
    out.flip();
    while (out.hasRemaining()) {
      socket.write(out);
    }
    out.clear();
  }
}
