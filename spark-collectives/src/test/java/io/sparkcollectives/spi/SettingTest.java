package io.sparkcollectives.spi;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import org.apache.spark.network.util.JavaUtils;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SettingTest {

  @ParameterizedTest
  @ValueSource(strings = {"2000us", "500ms", "30s", "5m", "5min", "2h", "1d", "3000000000ms"})
  void aTimeMeansWhatItMeansToSpark(String text) {
    assertThat(Setting.duration("time", "1s").parse(text))
        .hasMillis(JavaUtils.timeStringAsMs(text));
  }

  @ParameterizedTest
  @CsvSource({"30, 30000", "1.5 S, 1500", "0.1h, 360000", "1us, 1", "99999999d, 3153600000000"})
  void aTimeMayLackItsUnitOrHaveAFraction(String text, long millis) {
    assertThat(Setting.duration("time", "1s").parse(text)).hasMillis(millis);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "0s", "-1s", "5 weeks", "s"})
  void anyOtherTimeIsRefused(String text) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Setting.duration("time", "1s").parse(text))
        .withMessageContaining("expected a positive time");
  }
}
