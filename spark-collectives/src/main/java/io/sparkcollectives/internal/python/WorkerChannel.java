package io.sparkcollectives.internal.python;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.objects.TensorBytes;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.IntBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;

/**
 * The connection to a Python worker, whose other end is _channel.py. All numbers are little-endian
 * ints. A request is (count of numbers, count of bytes, numbers, bytes), and a reply is (status,
 * count of bytes, bytes).
 */
final class WorkerChannel {
  private static final int BUFFER_BYTES = 64 << 10;

  enum Status {
    DONE,
    REFUSED,
    FAILED
  }

  record WorkerRequest(IntBuffer numbers, byte[] bytes) {
    int next() {
      return numbers.get();
    }

    /** Reads a number of 62 bits: its upper 31, and then its lower 31. */
    long nextLong() {
      return ((long) next() << 31) + next();
    }

    boolean hasMore() {
      return numbers.hasRemaining();
    }

    /** Reads a count, and then as many numbers. */
    int[] list() {
      int[] values = new int[next()];
      numbers.get(values);
      return values;
    }

    String text() {
      return new String(bytes, StandardCharsets.UTF_8);
    }
  }

  private final InputStream in;
  private final OutputStream out;

  WorkerChannel(SocketChannel socket) {
    this.in = new BufferedInputStream(Channels.newInputStream(socket), BUFFER_BYTES);
    this.out = new BufferedOutputStream(Channels.newOutputStream(socket), BUFFER_BYTES);
  }

  WorkerRequest read() throws IOException {
    IntBuffer counts = numbers(2);
    return new WorkerRequest(numbers(counts.get(0)), take(counts.get(1)));
  }

  private IntBuffer numbers(int count) throws IOException {
    return ByteBuffer.wrap(take(count * Integer.BYTES))
        .order(ByteOrder.LITTLE_ENDIAN)
        .asIntBuffer();
  }

  byte[] take(int count) throws IOException {
    // Unlike readFully, this reads in parts, and so needs no direct buffer of the whole size.
    byte[] bytes = in.readNBytes(count);
    if (bytes.length < count) {
      throw new EOFException();
    }
    return bytes;
  }

  void reply(Status status, String text) throws IOException {
    reply(status, text.getBytes(StandardCharsets.UTF_8));
  }

  void reply(Status status, byte[] bytes) throws IOException {
    writeInts(status.ordinal(), bytes.length);
    out.write(bytes);
    out.flush();
  }

  /** The reply's bytes are the tensors' headers. Their elements follow the reply. */
  void reply(List<Tensor> results) throws IOException {
    writeInts(Status.DONE.ordinal(), results.size() * TensorBytes.HEADER_INTS * Integer.BYTES);
    for (Tensor result : results) {
      writeInts(Arrays.copyOf(TensorBytes.header(result), TensorBytes.HEADER_INTS));
    }
    for (Tensor result : results) {
      for (Iterator<byte[]> parts = TensorBytes.elements(result, BUFFER_BYTES); parts.hasNext(); ) {
        out.write(parts.next());
      }
    }
    out.flush();
  }

  private void writeInts(int... values) throws IOException {
    for (int value : values) {
      for (int shift = 0; shift < Integer.SIZE; shift += Byte.SIZE) {
        out.write(value >>> shift);
      }
    }
  }
}
