package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.spi.Setting;
import io.sparkcollectives.spi.Settings;
import java.util.List;

/** The estimators' settings. They serve tests and benchmarks, and may change. */
public final class MlSettings implements Settings.Module {
  /** A rank uses the Vector API only if it stores at least so many values. */
  static final Setting<Integer> VECTOR_ENTRIES =
      Setting.integer("internal.vectorEntries", 1 << 25, 0);

  @Override
  public List<Setting<?>> settings() {
    return List.of(VECTOR_ENTRIES);
  }
}
