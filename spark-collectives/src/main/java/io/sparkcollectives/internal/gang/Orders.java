package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.rendezvous.Terms;
import io.sparkcollectives.internal.rendezvous.Ticket;
import io.sparkcollectives.internal.settings.Settings;
import java.io.Serializable;
import java.util.stream.IntStream;

/**
 * What every task of one attempt carries.
 *
 * @param local whether all ranks are in the driver's JVM
 */
record Orders(
    Ticket ticket, Terms terms, Settings settings, Gauges gauges, Step step, boolean local)
    implements Serializable {
  /** What the tasks are to do. */
  enum Step {
    RUN,
    /** Spark has launched only some of them. */
    RESTART,
    /** The driver is about to end the job. */
    AWAIT_CANCEL
  }

  /** An operation is named after the shuffle that it ends in, which is its lower half. */
  static int shuffleOf(long operation) {
    return (int) operation;
  }

  int shuffle() {
    return shuffleOf(ticket.operation());
  }

  /** The ranks that run in a task: one, unless the cluster has shrunk. */
  int[] ranksOf(int task) {
    return task < terms.tasks()
        ? IntStream.iterate(task, rank -> rank < terms.size(), rank -> rank + terms.tasks())
            .toArray()
        : new int[0];
  }
}
