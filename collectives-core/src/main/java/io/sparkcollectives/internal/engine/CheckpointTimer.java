package io.sparkcollectives.internal.engine;

import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.spi.Settings;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Spaces a rank's automatic checkpoints, so that they take a 40th of its time at most. */
public final class CheckpointTimer {
  private static final int WORK_PER_SAVE = 40;

  /** The cost of a first save, which loads classes and opens a connection. */
  private static final long FIRST_SAVE_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

  private static final long NANOS_PER_BYTE = 8;
  private static final long SHORTEST_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(1);

  private final boolean always;
  private long savedAt = System.nanoTime();
  private @Nullable Long dueAt;
  private long lastCost = Long.MAX_VALUE;

  /** The lesser cost of the last two saves, so that one pause does not put the next far off. */
  private @Nullable Long cost;

  private boolean refused;

  CheckpointTimer(Settings settings) {
    this.always = settings.get(CoreSettings.ALWAYS_CHECKPOINT);
  }

  /** If it gives true, the time until {@link #saved} counts as the cost of that save. */
  public synchronized boolean isDue(long bytes, boolean urgent) {
    long now = System.nanoTime();
    long expected = cost != null ? cost : FIRST_SAVE_NANOS + NANOS_PER_BYTE * bytes;
    long interval = Math.max(SHORTEST_INTERVAL_NANOS, WORK_PER_SAVE * expected);
    dueAt = !refused && (always || urgent || now - savedAt >= interval) ? now : null;
    return dueAt != null;
  }

  /** Notes the end of a save. One that the timer has not asked for changes nothing. */
  public synchronized void saved(boolean kept) {
    if (dueAt != null) {
      savedAt = System.nanoTime();
      cost = Math.min(lastCost, savedAt - dueAt);
      lastCost = savedAt - dueAt;
      refused = !kept;
      dueAt = null;
    }
  }
}
