package io.sparkcollectives.internal.control.protocol;

import io.sparkcollectives.internal.transport.TlsIdentity;
import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/** What a rank needs to join a gang. It travels inside the task, never in a setting or a log. */
public record JoinToken(
    String host, int port, long operation, byte[] secret, @Nullable TlsIdentity tls)
    implements Serializable {
  @Override
  public String toString() {
    return "JoinToken for " + host + ":" + port;
  }
}
