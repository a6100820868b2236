package io.sparkcollectives.internal.control.connect;

import io.sparkcollectives.internal.transport.Link;
import io.sparkcollectives.internal.transport.SocketStream;
import java.util.Optional;
import javax.net.ssl.SSLContext;

/** Someone in this JVM who takes connections from a listener: a rank, or a driver's coordinator. */
public interface ConnectionHandler {
  /** The secret that the handshake must prove, if it is meant for this handler. */
  Optional<byte[]> secretFor(Handshake handshake);

  /** Asked only for a proven handshake that wants encryption. */
  SSLContext tls();

  /** Takes over the stream. Must not block. */
  void accept(Handshake handshake, SocketStream stream);

  /** The process has run out of file descriptors. Must not block. */
  default void cannotAccept(String remedy) {}

  /** Likewise a link, which only a rank has a use for. */
  default void accept(Handshake handshake, Link link) {
    link.close();
  }
}
