package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.rendezvous.Terms;
import io.sparkcollectives.internal.rendezvous.Ticket;
import io.sparkcollectives.internal.settings.Settings;
import java.io.Serializable;

/** What every task of a gang carries. */
record Orders(Ticket ticket, Terms terms, Settings settings, Gauges gauges)
    implements Serializable {
  /** An operation is named after the shuffle that it ends in, which is its lower half. */
  static int shuffleOf(long operation) {
    return (int) operation;
  }
}
