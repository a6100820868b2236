package io.sparkcollectives.mc2;

import static io.sparkcollectives.mc2.Cases.floats;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.accelerator.VendorLibraries;
import io.sparkcollectives.local.LocalGroup;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.spark.resource.ResourceInformation;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.FieldSource;

/** Runs the operators through the real CUDA bindings, against CUDA's test double. */
class CudaTest {
  private final DeviceDouble cuda = DeviceDouble.cuda();

  @AfterEach
  void nothingIsLeft() {
    cuda.assertClean();
  }

  @ParameterizedTest
  @FieldSource("io.sparkcollectives.mc2.Cases#TYPES")
  void everyOperatorAgreesWithRanksSharingOneGpu(ElementType type) throws IOException {
    for (Path file : Golden.files()) {
      assertThat(
              cuda.group(Golden.ranks(file))
                  .resource("gpu", "3")
                  .run(comm -> Golden.check(comm, file, type)))
          .containsOnly("cuBLAS");
    }
    for (int seed = 0; seed < 4; seed++) {
      assertThat(
              EveryOperator.compareWithCpu(
                      cuda.group(1 + seed).resource("gpu", "3").option("internal.tileRows", "3"),
                      type,
                      seed)
                  .values())
          .hasSize(10)
          .containsOnly("cuBLAS");
    }
  }

  private static Tensor multiply(Communicator comm, int rows, int width) {
    return MatMulAllReduce.on(comm).weight(floats(width, width)).prepare().run(floats(rows, width));
  }

  /** With one tile at a time on the device, this would wait for ever. */
  @Test
  void threeTilesAreUnderWayAtOnceAndTheWeightIsCopiedOnce() {
    cuda.group(1)
        .option("internal.tileRows", "1")
        .option("timeout", "20s")
        .forEach(
            comm -> {
              try (var op = MatMulAllReduce.on(comm).weight(floats(4, 4)).prepare()) {
                // The first runs make the buffers.
                op.run(floats(6, 4));
                cuda.stall("cublasGemmEx", cuda.calls("cublasGemmEx") + 3);
                assertThat(op.run(floats(6, 4))).isEqualTo(floats(6, 4));
              }
            });
    assertThat(cuda.calls("cudaMemcpyAsync"))
        .as("the trial, the weight, and x and y of each tile")
        .isEqualTo(1 + 1 + 2 * 12);
  }

  @Test
  void aWeightOfSeveralCopiesArrivesWhole() {
    Tensor weight = Cases.filled(ElementType.FLOAT32, at -> at[0] % 7 + at[1] % 5, 1500, 1500);
    Tensor lastRow = Cases.filled(ElementType.FLOAT32, at -> at[1] == 1499 ? 1 : 0, 1, 1500);
    assertThat(
            cuda.group(1)
                .run(comm -> MatMulAllReduce.on(comm).weight(weight).prepare().run(lastRow)))
        .containsExactly(weight.slice(1499, 1500));
  }

  @Test
  void runningOutOfMemoryGivesTheSizes() {
    assertThatThrownBy(
            () -> cuda.withMemory(50_000).group(1).forEach(comm -> multiply(comm, 50, 100)))
        .hasMessageContainingAll(
            "Cannot allocate 20,000 bytes", "out of memory", "10,000 of its 50,000 bytes are free");
  }

  @ParameterizedTest
  @CsvSource({
    "cudaStreamCreateWithFlags,2",
    "cublasCreate_v2,6",
    "cublasGemmEx,1",
    "cudaMalloc,8",
    "cudaHostAlloc,5",
    "cudaMemcpyAsync,11",
    "cublasGemmEx,7",
    "cudaStreamSynchronize,9"
  })
  void aFaultAnywhereReachesTheUserAndFreesAll(String function, long call) {
    cuda.fail(function, call, 719);
    assertThatThrownBy(
            () ->
                cuda.group(2)
                    .option("device", "cuda")
                    .option("internal.tileRows", "2")
                    .forEach(comm -> multiply(comm, 20, 4)))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll(function + " failed on GPU", "code 719: a planted fault");
  }

  @Test
  void aDeviceThatHangsTimesOutAndIsFreedWhenItReturns() {
    cuda.stall("nothing", 1);
    assertThatThrownBy(
            () -> cuda.group(1).option("timeout", "500ms").forEach(comm -> multiply(comm, 2, 2)))
        .hasMessageContaining("timed out (timeout = 500ms) waiting for its device");
    assertThat(cuda.liveObjects()).isPositive();
    cuda.stall("nothing", 0);
  }

  @Test
  void whatIsMissingIsNamed(@TempDir Path empty) {
    Map<String, LocalGroup> groups =
        Map.of(
            "has no resource 'gpu'", LocalGroup.of(1),
            "libcudart.so.12", cuda.group(1).option("internal.libraryFolder", empty.toString()),
            "invalid device ordinal", cuda.group(2).resource("gpu", "0", "9"),
            "its address is 'GPU-1f'", cuda.group(1).resource("gpu", "GPU-1f"));
    groups.forEach(
        (message, group) ->
            assertThatThrownBy(
                    () -> group.option("device", "cuda").forEach(comm -> multiply(comm, 1, 1)))
                .hasMessageContaining(message));
  }

  @Test
  void nearestEqualsASearchOverAllPairs() {
    assertThat(SearchTest.checkOnDevices(ranks -> cuda.group(ranks)))
        .allMatch(engine -> engine.startsWith("cuBLAS"));
  }

  @Test
  void tasksShareOneCopyOfReplicatedWeights() {
    assertThat(ReplicatedWeights.check(cuda.group(4).resource("gpu", "3"), ElementType.FLOAT32))
        .containsExactly("cuBLAS");
  }

  @Test
  void anOlderReleaseServesAnOlderDriverOrGpu(@TempDir Path both) throws IOException {
    DeviceDouble older = DeviceDouble.cuda(12);
    for (String name : List.of("libcudart.so.", "libcublas.so.")) {
      Files.createSymbolicLink(both.resolve(name + 13), Path.of(cuda.folder(), name + 13));
      Files.createSymbolicLink(both.resolve(name + 12), Path.of(older.folder(), name + 12));
    }
    LocalGroup group =
        cuda.group(1).option("device", "cuda").option("internal.libraryFolder", both.toString());
    group.forEach(comm -> multiply(comm, 1, 1));
    assertThat(older.calls("cublasGemmEx")).isZero();
    cuda.withCapability(70);
    group.forEach(comm -> multiply(comm, 1, 1));
    long onVolta = older.calls("cublasGemmEx");
    assertThat(onVolta).isPositive();
    cuda.withCapability(90).withDriver(12);
    group.forEach(comm -> multiply(comm, 1, 1));
    assertThat((long) older.calls("cublasGemmEx")).isGreaterThan(onVolta);
    older.withDriver(11).assertClean();
    assertThatThrownBy(() -> group.forEach(comm -> multiply(comm, 1, 1)))
        .hasMessageContainingAll(
            "the driver is missing or too old for CUDA 13", "too old for CUDA 12");
  }

  @Test
  void theDiscoveryScriptListsWhatNvidiaSmiDoes(@TempDir Path host) throws IOException {
    Path smi = Files.writeString(host.resolve("nvidia-smi"), "#!/bin/sh\nseq 0 2\n");
    assertThat(smi.toFile().setExecutable(true)).isTrue();
    ProcessBuilder script = new ProcessBuilder("../bin/discover-gpus");
    script.environment().put("PATH", host + ":" + System.getenv("PATH"));
    String output =
        new String(script.start().getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    assertThat(ResourceInformation.parseJson(output).addresses()).containsExactly("0", "1", "2");
  }

  @Test
  void librariesAreFoundInAnyOfTheUsualHomes(@TempDir Path empty) throws IOException {
    Path home = Files.createDirectories(empty.resolve("second/lib64")).getParent();
    Files.createSymbolicLink(
        home.resolve("lib64/libonly-here.so"), Path.of(cuda.folder(), "double.so"));
    VendorLibraries libraries =
        new VendorLibraries(Settings.DEFAULTS, "NO_SUCH_HOME", empty.toString(), home.toString());
    assertThat(libraries.openOne("libnowhere.so", "libonly-here.so")).isEqualTo("libonly-here.so");
    assertThat(libraries.has("cudaMalloc")).isTrue();
  }
}
