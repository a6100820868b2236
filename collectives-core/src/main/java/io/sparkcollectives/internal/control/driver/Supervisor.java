package io.sparkcollectives.internal.control.driver;

import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.ControlMessage;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.protocol.Peer;
import io.sparkcollectives.internal.control.protocol.RankReport;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The coordinator's callbacks to the launcher of gangs. They run on the coordinator's thread. */
public interface Supervisor {
  /** How many of the gang's tasks could run at once if nothing else did. */
  default int slots(Attempt attempt) {
    return Integer.MAX_VALUE;
  }

  /** Whether other work for the same result holds slots, which it will give back. */
  default boolean waitsForOwnQuery(Attempt attempt) {
    return false;
  }

  /** Whether the gang lacks slots and may wait for them without a limit, as a plain job does. */
  default boolean waitsWithoutLimit(Attempt attempt, int joined) {
    return false;
  }

  /** Whether the cluster manager has given notice that it will take the rank's executor away. */
  default boolean isLeaving(Peer peer) {
    return false;
  }

  /** Shows the progress of the lowest rank that reports any. It comes with every heartbeat. */
  default void progressed(Attempt attempt, ControlMessage.Progress progress) {}

  /** Polled while a gang's ranks are joining. Returns a reason to end the gang, if any. */
  default Optional<Failure> meeting(Attempt attempt, int joined) {
    return Optional.empty();
  }

  /** Shows a rank's log lines, each of which ends in a newline. May follow the verdict. */
  default void logged(Attempt attempt, int rank, String text) {}

  /** Called before any rank hears of a gang's first failure. */
  default void failed(Attempt attempt, Failure failure, @Nullable Peer silent) {}

  /**
   * Called before any rank hears of the gang's success. An exception here fails the gang.
   *
   * @return blocking work that should also be done before the ranks hear
   */
  Optional<Runnable> succeeded(Attempt attempt, List<Peer> peers, List<RankReport> reports);
}
