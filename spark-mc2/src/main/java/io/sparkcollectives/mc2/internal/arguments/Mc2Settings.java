package io.sparkcollectives.mc2.internal.arguments;

import io.sparkcollectives.spi.Setting;
import io.sparkcollectives.spi.Settings;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import org.apache.spark.network.util.JavaUtils;

/** The settings that all operators share. This class must load without Spark. */
public final class Mc2Settings implements Settings.Module {
  public static final Setting<OptionalLong> WEIGHT_MEMORY =
      new Setting<>("weightMemory", "", "a size such as 512k, 64m or 2g", Mc2Settings::parseSize);

  // For tests and benchmarks: not listed to users, and free to change.
  public static final Setting<Integer> TILE_ROWS = Setting.integer("internal.tileRows", 0, 0);
  public static final Setting<Integer> BATCH_ELEMENTS =
      Setting.integer("internal.batchElements", 8 << 20, 1);

  public static final Setting<Duration> KEEP_WEIGHTS =
      Setting.duration("internal.keepWeights", "2min");

  @Override
  public List<Setting<?>> settings() {
    return List.of(WEIGHT_MEMORY, TILE_ROWS, BATCH_ELEMENTS, KEEP_WEIGHTS);
  }

  /** The empty text means "not set", and must not touch Spark's parser. */
  private static Optional<OptionalLong> parseSize(String text) {
    try {
      return Optional.of(
          text.isEmpty()
              ? OptionalLong.empty()
              : OptionalLong.of(JavaUtils.byteStringAsBytes(text)));
    } catch (IllegalArgumentException malformed) {
      return Optional.empty();
    }
  }
}
