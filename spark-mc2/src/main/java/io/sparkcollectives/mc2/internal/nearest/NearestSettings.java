package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.spi.Setting;
import io.sparkcollectives.spi.Settings;
import java.util.List;

/** The setting that turns {@link NearestJoinRule} on. This class must load without Spark. */
public final class NearestSettings implements Settings.Module {
  static final Setting<Boolean> NEAREST_JOIN = Setting.flag("nearestJoin", false);

  /** The most matches of one query in a search without k. */
  static final Setting<Integer> MAX_MATCHES = Setting.integer("internal.maxMatches", 2_000_000, 1);

  @Override
  public List<Setting<?>> settings() {
    return List.of(NEAREST_JOIN, MAX_MATCHES);
  }
}
