package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.control.protocol.JoinToken;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What the driver sends to every task of one attempt.
 *
 * @param attempt counts the gang's attempts over all jobs; Spark's own number restarts in each
 * @param checkpoints null for the gang of a lazy result
 * @param local whether all ranks are in the driver's JVM
 */
record TaskSpec(
    JoinToken token,
    GangSpec gang,
    Settings settings,
    RankAccumulators accumulators,
    TaskAction step,
    int attempt,
    RerunGuard.Address guard,
    RankCheckpoints.@Nullable Route checkpoints,
    boolean local)
    implements Serializable {
  /** What the tasks are to do. */
  enum TaskAction {
    RUN,
    /** Fail, because Spark has launched only some of the tasks. */
    RESTART,
    /** Wait to be killed, because the driver is about to cancel the job. */
    AWAIT_CANCEL
  }

  /** The lower half of an operation's id is the id of its gang's output shuffle. */
  static int shuffleOf(long operation) {
    return (int) operation;
  }

  int shuffle() {
    return shuffleOf(token.operation());
  }

  /** The ranks that run in a task: one, unless the cluster has shrunk. */
  int[] ranksOf(int task) {
    return task < gang.tasks()
        ? IntStream.iterate(task, rank -> rank < gang.size(), rank -> rank + gang.tasks()).toArray()
        : new int[0];
  }
}
