package io.sparkcollectives.internal.gang;

import com.google.common.primitives.Doubles;
import io.sparkcollectives.spi.Setting;
import io.sparkcollectives.spi.Settings;
import java.util.List;
import java.util.Optional;
import org.apache.spark.network.util.JavaUtils;

/** The settings of gangs on Spark. docs/cluster.md explains them. */
public final class GangSettings implements Settings.Module {
  static final Setting<Double> MAX_SLOT_SHARE =
      new Setting<>(
          "maxSlotShare", "1", "a number above 0 and at most 1, such as 0.5", GangSettings::share);
  static final Setting<Long> MAX_CHECKPOINT_SIZE =
      new Setting<>("maxCheckpointSize", "8g", "a size such as 500m or 16g", GangSettings::size);

  private static Optional<Double> share(String text) {
    return Optional.ofNullable(Doubles.tryParse(text)).filter(share -> share > 0 && share <= 1);
  }

  private static Optional<Long> size(String text) {
    try {
      return Optional.of(JavaUtils.byteStringAsBytes(text));
    } catch (IllegalArgumentException e) {
      return Optional.empty();
    }
  }

  @Override
  public List<Setting<?>> settings() {
    return List.of(MAX_SLOT_SHARE, MAX_CHECKPOINT_SIZE);
  }
}
