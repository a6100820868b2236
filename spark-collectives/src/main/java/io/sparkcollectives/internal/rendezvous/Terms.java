package io.sparkcollectives.internal.rendezvous;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.settings.Settings;
import java.io.Serializable;

/**
 * What the driver needs to know to watch a gang.
 *
 * @param tasks fewer than the ranks if they share slots
 * @param trickles whether ranks take their slots one by one, as ordinary tasks do
 */
public record Terms(int size, int tasks, long startMillis, long heartbeatMillis, boolean trickles)
    implements Serializable {
  /** Block numbers of an allToAll go up to the square of this. */
  public static final int MAX_RANKS = 32768;

  public static Terms of(int size, int tasks, Settings settings, boolean trickles) {
    return new Terms(
        size,
        tasks,
        settings.get(Settings.START_TIMEOUT).toMillis(),
        settings.get(Settings.HEARTBEAT_TIMEOUT).toMillis(),
        trickles);
  }

  public static int checkRanks(int ranks) {
    require(1 <= ranks && ranks <= MAX_RANKS, "ranks is %d; expected 1 to %d.", ranks, MAX_RANKS);
    return ranks;
  }

  /** The time between heartbeats. */
  long beatMillis() {
    return Math.max(10, Math.min(size <= 64 ? 250 : 1000, heartbeatMillis / 8));
  }
}
