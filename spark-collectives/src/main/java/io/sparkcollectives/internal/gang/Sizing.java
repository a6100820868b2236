package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.control.protocol.GangSpec;
import java.time.Duration;

/**
 * The sizes that a gang may take when slots are short, and how long it waits for them first.
 *
 * @param automatic false if the user has given the size, which then never changes
 * @param wanted the size that the call began with
 * @param least the fewest ranks that have the memory for the work
 */
record Sizing(boolean automatic, int wanted, int least) {
  /** How long a gang waits for one more of the slots that other work has. */
  private static final Duration BUSY_WAIT = Duration.ofSeconds(4);

  /** How long it waits for a lost executor to be replaced, or for Spark's wait for locality. */
  private static final Duration REPLACEMENT_WAIT = Duration.ofSeconds(15);

  /** Whether an attempt has waited long enough for the slots that it lacks. */
  static boolean isStuck(StageAttempt attempt, int started, int slots, int busySlots) {
    GangSpec spec = attempt.spec();
    boolean onlyBusy = !attempt.isRetry() && spec.tasks() <= slots && slots <= busySlots;
    long wait =
        Math.min((onlyBusy ? BUSY_WAIT : REPLACEMENT_WAIT).toMillis(), spec.startMillis() / 2);
    return attempt.steadyAt(slots, started).toMillis() > wait && started < spec.tasks();
  }

  /** Whether the gang may go on with so many of the cluster's slots. */
  boolean accepts(int obtained, int slots) {
    return automatic && obtained >= Math.max(1, Math.min(least, slots));
  }

  /** The sizes that remain once a gang of that size has had too little memory. */
  Sizing above(int size) {
    return new Sizing(automatic, wanted, Math.min(wanted, 2 * size));
  }
}
