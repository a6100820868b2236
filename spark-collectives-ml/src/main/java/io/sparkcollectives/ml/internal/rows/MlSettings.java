package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.spi.Setting;
import io.sparkcollectives.spi.Settings;
import java.util.List;

/** The estimators' settings. They are for tests and benchmarks, and free to change. */
public final class MlSettings implements Settings.Module {
  static final Setting<Integer> VECTOR_ENTRIES =
      Setting.integer("internal.vectorEntries", 1 << 25, 0);

  @Override
  public List<Setting<?>> settings() {
    return List.of(VECTOR_ENTRIES);
  }
}
