package io.sparkcollectives.internal.control.rank;

import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.control.protocol.JoinToken;
import java.util.function.BooleanSupplier;

/**
 * Who a rank is, before it joins.
 *
 * @param host the host's name as Spark knows it
 * @param cancelled whether the rank's task was killed; polled from another thread
 */
public record RankIdentity(
    JoinToken token,
    Attempt attempt,
    GangSpec spec,
    int rank,
    String host,
    String executor,
    BooleanSupplier cancelled) {
  @Override
  public String toString() {
    return "rank " + rank + " (" + host + ")";
  }
}
