package io.sparkcollectives.internal.control.connect;

import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.SocketStream;
import java.util.Optional;
import javax.net.ssl.SSLContext;

/** Takes authenticated connections from a {@link Listener}: a rank, or the driver's coordinator. */
public interface ConnectionHandler {
  /** The secret to verify the handshake with; empty if the handshake is for another handler. */
  Optional<byte[]> secretFor(Handshake handshake);

  /** The TLS context. Called only after a verified handshake that asks for encryption. */
  SSLContext tls();

  /** Takes over the stream. Must not block. */
  void accept(Handshake handshake, SocketStream stream);

  /** Reports that the process has run out of file descriptors. Must not block. */
  default void cannotAccept(String remedy) {}

  /** Takes over a shared-memory link, which only a rank has a use for. Must not block. */
  default void accept(Handshake handshake, Link link) {
    link.close();
  }
}
