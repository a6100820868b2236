package io.sparkcollectives.internal.rendezvous;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** Whoever launches gangs, as the coordinator sees them. Called on the coordinator's thread. */
public interface Supervisor {
  /** How many ranks could run at once if nothing else did. */
  default int slots() {
    return Integer.MAX_VALUE;
  }

  /** Whether some ranks of a gang that is still meeting will never be launched. */
  default boolean isIncomplete(Attempt attempt) {
    return false;
  }

  /** Called now and then while a gang is meeting. */
  default void meeting(Attempt attempt, Terms terms) {}

  /** Called before any rank hears of a gang's first failure; gives what they will hear. */
  default Failure failed(Attempt attempt, Failure failure, @Nullable Peer silent) {
    return failure;
  }

  /** Called before any rank hears of the gang's success, which an exception here prevents. */
  void succeeded(Attempt attempt, List<Peer> peers, List<Report> reports);
}
