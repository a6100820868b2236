package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.control.protocol.JoinToken;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import java.util.stream.IntStream;

/**
 * What every task of one attempt carries.
 *
 * @param attempt counts the gang's attempts over all jobs, where Spark's number starts anew in each
 * @param local whether all ranks are in the driver's JVM
 */
record TaskSpec(
    JoinToken token,
    GangSpec spec,
    Settings settings,
    RankAccumulators accumulators,
    Step step,
    int attempt,
    RerunGuard.Address guard,
    boolean local)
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
    return shuffleOf(token.operation());
  }

  /** The ranks that run in a task: one, unless the cluster has shrunk. */
  int[] ranksOf(int task) {
    return task < spec.tasks()
        ? IntStream.iterate(task, rank -> rank < spec.size(), rank -> rank + spec.tasks()).toArray()
        : new int[0];
  }
}
