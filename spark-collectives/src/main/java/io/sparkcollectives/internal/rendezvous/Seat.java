package io.sparkcollectives.internal.rendezvous;

import java.util.function.BooleanSupplier;

/**
 * Who a rank is, before it joins.
 *
 * @param host as Spark knows it
 * @param cancelled polled from another thread
 */
public record Seat(
    Ticket ticket,
    Attempt attempt,
    Terms terms,
    int rank,
    String host,
    String executor,
    BooleanSupplier cancelled) {
  @Override
  public String toString() {
    return "rank " + rank + " (" + host + ")";
  }
}
