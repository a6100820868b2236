package io.sparkcollectives.internal.control.protocol;

import java.io.Serializable;

/** Where a rank runs, and where it listens. */
public record Peer(int rank, String host, long machine, String executor, String address, int port)
    implements Serializable {
  @Override
  public String toString() {
    return "rank " + rank + " (" + host + ")";
  }
}
