package io.sparkcollectives.mc2.internal.settings;

import io.sparkcollectives.spi.Setting;
import io.sparkcollectives.spi.Settings;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;

/** The settings of operators. docs/cluster.md explains them. */
public final class Mc2Settings implements Settings.Module {
  public static final Setting<OptionalLong> WEIGHT_MEMORY = Setting.size("weightMemory");
  public static final Setting<Boolean> NEAREST_JOIN = Setting.flag("nearestJoin", false);

  // For tests and benchmarks: not listed to users, and free to change.
  public static final Setting<Integer> TILE_ROWS = Setting.integer("internal.tileRows", 0, 0);
  public static final Setting<Integer> BATCH_ELEMENTS =
      Setting.integer("internal.batchElements", 8 << 20, 1);

  public static final Setting<Duration> KEEP_WEIGHTS =
      Setting.duration("internal.keepWeights", "2min");

  @Override
  public List<Setting<?>> settings() {
    return List.of(WEIGHT_MEMORY, NEAREST_JOIN, TILE_ROWS, BATCH_ELEMENTS, KEEP_WEIGHTS);
  }
}
