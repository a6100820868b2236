package io.sparkcollectives.internal.control.protocol;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;

/**
 * What the driver needs to know to watch a gang.
 *
 * @param tasks the number of Spark tasks, which is below {@code size} if ranks share slots
 * @param ordinaryTasks whether ranks take their slots one by one, unlike barrier tasks
 */
public record GangSpec(
    int size, int tasks, long startMillis, long heartbeatMillis, boolean ordinaryTasks)
    implements Serializable {

  public static GangSpec of(int size, int tasks, Settings settings, boolean ordinaryTasks) {
    long start = settings.get(CoreSettings.START_TIMEOUT).toMillis();
    long heartbeat = settings.get(CoreSettings.HEARTBEAT_TIMEOUT).toMillis();
    return new GangSpec(size, tasks, start, heartbeat, ordinaryTasks);
  }

  public static int checkRanks(int ranks) {
    int most = Rank.MAX_RANKS;
    require(1 <= ranks && ranks <= most, "ranks is %d; expected 1 to %d.", ranks, most);
    return ranks;
  }

  /** The time between heartbeats. */
  public long beatMillis() {
    return Math.max(10, Math.min(size <= 64 ? 250 : 1000, heartbeatMillis / 8));
  }
}
