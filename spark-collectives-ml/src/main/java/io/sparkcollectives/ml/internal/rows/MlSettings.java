package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.spi.Setting;
import io.sparkcollectives.spi.Settings;
import java.util.List;

/** The estimators' settings. They serve tests and benchmarks, and may change. */
public final class MlSettings implements Settings.Module {
  /** A rank uses the Vector API only if it stores at least so many values. */
  static final Setting<Integer> VECTOR_ENTRIES =
      Setting.integer("internal.vectorEntries", 1 << 25, 0);

  /** The bytes of a block of binned rows, and the most that trees' histograms take at once. */
  public static final Setting<Integer> TREE_BYTES =
      Setting.integer("internal.treeBytes", 32 << 20, 1);

  /**
   * About the most bytes that ALS holds for a block of ratings, with the factors that they need.
   */
  public static final Setting<Integer> RATING_BYTES =
      Setting.integer("internal.ratingBytes", 128 << 20, 1);

  @Override
  public List<Setting<?>> settings() {
    return List.of(VECTOR_ENTRIES, TREE_BYTES, RATING_BYTES);
  }
}
