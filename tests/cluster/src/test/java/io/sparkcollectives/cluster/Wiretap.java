package io.sparkcollectives.cluster;

import io.sparkcollectives.distributed.Collectives;
import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;

/** Listens on 127.0.0.2, passes everything on to the same port of 127.0.0.1, and keeps a copy. */
final class Wiretap implements Closeable {
  private final ServerSocket server = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.2"));
  private final ByteArrayOutputStream captured = new ByteArrayOutputStream();
  private final long flippedByte;

  /** Changes one bit at that position of each stream, unless it is negative. */
  Wiretap(long flippedByte) throws IOException {
    this.flippedByte = flippedByte;
    var unused = Sparks.inBackground(this::serve);
  }

  /** Makes the ranks listen behind the tap, and dial it. */
  <T> Collectives<T> tap(Collectives<T> gang) {
    return gang.option("ports", String.valueOf(server.getLocalPort()))
        .option("bindAddress", "127.0.0.1")
        .option("advertisedHost", "127.0.0.2")
        .option("transport", "tcp");
  }

  String captured() {
    return captured.toString(StandardCharsets.ISO_8859_1);
  }

  private Void serve() throws IOException {
    while (!server.isClosed()) {
      Socket near = server.accept();
      Socket far = new Socket(InetAddress.getLoopbackAddress(), server.getLocalPort());
      var unused = Sparks.inBackground(() -> copy(near, far));
      unused = Sparks.inBackground(() -> copy(far, near));
    }
    return null;
  }

  private Void copy(Socket from, Socket to) throws IOException {
    try (from;
        to) {
      byte[] bytes = new byte[8192];
      long position = 0;
      for (int count = from.getInputStream().read(bytes);
          count > 0;
          count = from.getInputStream().read(bytes)) {
        if (position <= flippedByte && flippedByte < position + count) {
          bytes[(int) (flippedByte - position)] ^= 1;
        }
        position += count;
        captured.write(bytes, 0, count);
        to.getOutputStream().write(bytes, 0, count);
      }
    }
    return null;
  }

  @Override
  public void close() throws IOException {
    server.close();
  }
}
