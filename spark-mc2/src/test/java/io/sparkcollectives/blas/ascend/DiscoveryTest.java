package io.sparkcollectives.blas.ascend;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.apache.spark.resource.ResourceInformation;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The plugin's count and the script's, on the same made-up hosts. */
class DiscoveryTest {
  private static final String A2 =
      "NPU ID   Chip ID   Chip Logic ID   Chip Name/\t0   0   0   Ascend 910B4/\t0   1   -   Mcu  /1   0   1   Ascend 910B4/1   1   -   Mcu";
  private static final String A3 =
      "NPU ID   Chip ID   Chip Logic ID   Chip Phy-ID   Chip Name/-1  0  -  -  Mcu/0  0  0  0  Ascend910/0  1  1  1  Ascend910";
  private static final String A5 =
      "NPU ID   Slot ID   Chip ID   Chip Phy-ID   Chip Name/0  0  0  0  Ascend950DT";

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "4,08,10,|" + A3 + "|0|3",
        "4, 6,7|" + A3 + "|0|1",
        "4,5,6a,2|" + A3 + "|0|2",
        ",4|" + A3 + "|0|0",
        "0,2,1|" + A3 + "|0|0",
        "1,1|" + A3 + "|0|0",
        "''|" + A3 + "|0|0",
        "|" + A2 + "|0|2",
        "|" + A3 + "|0|2",
        "|" + A5 + "|0|1",
        "|8020 dcmi failed|187|4",
        "||0|4"
      })
  void devicesAreCountedFromTheFirstSourceThatTells(
      String visible, String table, int status, int expected, @TempDir Path host) throws Exception {
    for (String name :
        List.of("davinci2", "davinci3", "davinci10", "davinci11", "davinci_manager")) {
      Files.createFile(host.resolve(name));
    }
    Path smi = host.resolve("npu-smi");
    Files.writeString(
        smi,
        "#!/bin/sh\n[ \"$*\" = 'info -m' ] && echo '"
            + Objects.toString(table, "").replace('/', '\n')
            + "'\nexit "
            + status);
    assertThat(smi.toFile().setExecutable(true)).isTrue();
    assertThat(NpuCount.of(visible, smi.toString(), host.toFile())).isEqualTo(expected);

    ProcessBuilder script = new ProcessBuilder("../bin/discover-npus", host.toString());
    script
        .environment()
        .putAll(
            Map.of(
                "PATH",
                host + ":" + System.getenv("PATH"),
                "SPARK_COLLECTIVES_NPU_RESOURCE",
                "Ascend910",
                "ASCEND_VISIBLE_DEVICES",
                "9"));
    script.environment().compute("ASCEND_RT_VISIBLE_DEVICES", (name, before) -> visible);
    ResourceInformation found =
        ResourceInformation.parseJson(
            new String(script.start().getInputStream().readAllBytes(), StandardCharsets.UTF_8));
    assertThat(found.name()).isEqualTo("Ascend910");
    assertThat(found.addresses())
        .containsExactlyElementsOf(IntStream.range(0, expected).mapToObj(String::valueOf).toList());
  }
}
