package io.sparkcollectives.mc2.internal.arguments;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.sparkcollectives.spi.Settings;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class Mc2SettingsTest {
  @Test
  void weightMemoryIsUnsetByDefault() {
    assertThat(Settings.DEFAULTS.get(Mc2Settings.WEIGHT_MEMORY)).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({"0, 0", "100, 100", "512k, 524288", "64MB, 67108864", "2g, 2147483648"})
  void weightMemoryIsASizeInSparksNotation(String text, long bytes) {
    assertThat(Settings.DEFAULTS.with("weightMemory", text).get(Mc2Settings.WEIGHT_MEMORY))
        .hasValue(bytes);
  }

  @ParameterizedTest
  @ValueSource(strings = {"much", "-1g", "1.5g", "2x", "99999999p"})
  void aMalformedSizeIsRefused(String text) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Settings.DEFAULTS.with("weightMemory", text))
        .withMessage(
            "Setting 'weightMemory' is '%s'; expected a size such as 512k, 64m or 2g.", text);
  }
}
