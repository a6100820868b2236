package io.sparkcollectives.spi;

import static org.assertj.core.api.Assertions.assertThat;

import org.apache.spark.network.util.JavaUtils;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SettingTest {
  @ParameterizedTest
  @ValueSource(strings = {"1t", "2TB", "3p", "512k", "64mb", "7b", "4294967296", "10000000000b"})
  void aSizeMeansWhatItMeansToSpark(String text) {
    assertThat(Setting.size("size").parse(text)).hasValue(JavaUtils.byteStringAsBytes(text));
  }

  @ParameterizedTest
  @ValueSource(strings = {"2000us", "500ms", "30s", "5m", "5min", "2h", "1d", "3000000000ms"})
  void soDoesATime(String text) {
    assertThat(Setting.duration("time", "1s").parse(text))
        .hasMillis(JavaUtils.timeStringAsMs(text));
  }
}
