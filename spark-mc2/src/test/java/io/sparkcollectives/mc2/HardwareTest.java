package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.local.LocalGroup;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Compares every operator on real accelerators with the CPU. dev/device-test runs it. */
class HardwareTest {
  private static final String DEVICE =
      System.getProperty("device", Files.exists(Path.of("/dev/nvidiactl")) ? "cuda" : "");
  private static final String[] ADDRESSES = System.getProperty("addresses", "0").split(",");

  @BeforeEach
  void needsHardware() {
    Assumptions.assumeFalse(
        DEVICE.isEmpty(), "NOT RUN: this machine has no GPU. See dev/device-test.");
  }

  static Stream<ElementType> types() {
    return Cases.TYPES.stream()
        .filter(type -> type != ElementType.FLOAT64 || !DEVICE.equals("ascend"));
  }

  /** Ranks share devices if there are too few. */
  private static LocalGroup group(int ranks) {
    return LocalGroup.of(ranks)
        .option("device", DEVICE)
        .option("timeout", "3min")
        .resource(DEVICE.equals("cuda") ? "gpu" : "npu", ADDRESSES);
  }

  @ParameterizedTest
  @MethodSource("types")
  void theGoldenFiles(ElementType type) throws IOException {
    for (Path file : Golden.files()) {
      List<String> engines = group(Golden.ranks(file)).run(comm -> Golden.check(comm, file, type));
      assertThat(engines).allMatch(engine -> engine.matches("(cuBLAS|aclnn).*"));
      System.out.println(file.getFileName() + ", " + type + ": " + engines.get(0));
    }
  }

  @ParameterizedTest
  @MethodSource("types")
  void seededCasesAgreeWithTheCpu(ElementType type) {
    for (int seed = 0; seed < 12; seed++) {
      LocalGroup group = group(1 + seed % 4).option("internal.tileRows", seed < 4 ? "0" : "5");
      assertThat(EveryOperator.compareWithCpu(group, type, seed).values())
          .allMatch(engine -> engine.matches("(cuBLAS|aclnn).*"));
    }
  }

  /** Three tasks on each device. */
  @ParameterizedTest
  @MethodSource("types")
  void tasksShareReplicatedWeights(ElementType type) {
    assertThat(ReplicatedWeights.check(group(3 * ADDRESSES.length), type))
        .hasSize(ADDRESSES.length)
        .allMatch(engine -> engine.matches("(cuBLAS|aclnn).*"));
  }

  @Test
  void nearestEqualsASearchOverAllPairs() {
    assertThat(SearchTest.checkOnDevices(HardwareTest::group))
        .allMatch(engine -> engine.matches("(cuBLAS|aclnn).*"));
  }

  @ParameterizedTest
  @EnumSource(ElementType.class)
  void hcclAgreesWithOurCollectives(ElementType type) {
    Assumptions.assumeTrue(
        DEVICE.equals("ascend") && ADDRESSES.length > 1, "NOT RUN: HCCL needs two Ascend devices.");
    group(ADDRESSES.length)
        .forEach(comm -> HcclTest.compareWithOurs(comm, Ascend.hccl(comm), type));
  }
}
