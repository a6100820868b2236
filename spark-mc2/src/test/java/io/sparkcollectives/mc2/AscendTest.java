package io.sparkcollectives.mc2;

import static io.sparkcollectives.mc2.Cases.floats;
import static io.sparkcollectives.mc2.DeviceDouble.A2;
import static io.sparkcollectives.mc2.DeviceDouble.A3;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.local.LocalGroup;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Runs the operators through the real Ascend bindings, against CANN's test double. */
class AscendTest {
  private DeviceDouble cann = DeviceDouble.cann(A2);

  @AfterEach
  void nothingIsLeft() {
    cann.assertClean();
  }

  private static Tensor halves(int... shape) {
    return Tensor.zeros(ElementType.FLOAT16, shape);
  }

  private static String multiply(Communicator comm) {
    var op = GroupedMatMulAllReduce.on(comm).weights(List.of(halves(3, 2))).prepare();
    op.run(List.of(halves(4, 3)));
    return op.engine();
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16"})
  void theGoldenFilesOnTheFusedPath(ElementType type) throws IOException {
    for (Path file : Golden.files()) {
      String name = file.getFileName().toString();
      cann = DeviceDouble.cann(name.startsWith("grouped") ? A2 : A3);
      String fused =
          name.startsWith("grouped")
              ? "aclnnGroupedMatMulAllReduce"
              : name.startsWith("bmm")
                  ? "aclnnBatchMatMulReduceScatterAlltoAll"
                  : "aclnnAlltoAllAllGatherBatchMatMul";
      boolean beyondLimits = name.contains("tp3") || name.contains("ranks6");
      assertThat(cann.group(Golden.ranks(file)).run(comm -> Golden.check(comm, file, type)))
          .allMatch(
              engine ->
                  beyondLimits
                      ? engine.contains("it needs a power of two")
                      : engine.startsWith(fused + " on"));
      assertThat(cann.calls(beyondLimits ? fused : "aclnnMatmul"))
          .as("none but the trial product of each operator")
          .isEqualTo(beyondLimits ? 0 : cann.calls("aclrtSetDevice") - Golden.ranks(file));
      cann.assertClean();
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16", "FLOAT32"})
  void theGoldenFilesOnTheSeparatePath(ElementType type) throws IOException {
    cann = DeviceDouble.otherCann(A3);
    for (Path file : Golden.files()) {
      assertThat(cann.group(Golden.ranks(file)).run(comm -> Golden.check(comm, file, type)))
          .allMatch(engine -> engine.startsWith("aclnnMatmul on " + A3));
    }
    assertThat(cann.calls("aclnnMatmul")).isPositive();
  }

  @ParameterizedTest
  @CsvSource({
    A2 + ",FLOAT16,2,GroupedMatMulAllReduce MatMulAllReduce MatMulReduceScatter AllGatherMatMul",
    A2 + ",BFLOAT16,4,GroupedMatMulAllReduce MatMulAllReduce MatMulReduceScatter AllGatherMatMul",
    A3
        + ",FLOAT16,4,MatMulReduceScatter AllGatherMatMul BatchMatMulReduceScatterAllToAll AllToAllAllGatherBatchMatMul",
    A3 + ",FLOAT32,4,''",
    "Ascend950DT,BFLOAT16,3,''"
  })
  void everyOperatorAgreesAndIsFusedWhereTheChipAllows(
      String chip, ElementType type, int ranks, String fused) {
    cann = DeviceDouble.cann(chip);
    for (int seed = 0; seed < (chip.equals(A3) ? 8 : 2); seed++) {
      Map<String, String> engines =
          EveryOperator.compareWithCpu(
              cann.group(ranks).option("internal.tileRows", "7"), type, seed);
      assertThat(engines.values()).hasSize(10).allMatch(engine -> engine.startsWith("aclnn"));
      assertThat(
              engines.keySet().stream()
                  .filter(name -> !engines.get(name).startsWith("aclnnMatmul on")))
          .containsExactlyInAnyOrderElementsOf(
              fused.isEmpty() ? List.of() : List.of(fused.split(" ")));
    }
  }

  @Test
  void theBrokenLimitIsNamedOnAllRanks() {
    cann.group(2)
        .forEach(
            comm -> {
              Map<String, FusedOperator> operators = new LinkedHashMap<>();
              operators.put(
                  "it needs FLOAT16 or BFLOAT16, not FLOAT32",
                  MatMulAllReduce.on(comm).weight(floats(2, 2)).prepare());
              operators.put(
                  "at most 64 groups, not 65",
                  GroupedMatMulAllReduce.on(comm)
                      .weights(Collections.nCopies(65, halves(1, 1)))
                      .prepare());
              operators.put(
                  "sides of 1 to 65,535, not 65536 x 1",
                  MatMulAllReduce.on(comm).weight(halves(65_535 + comm.rank(), 1)).prepare());
              operators.put(
                  "weights of one shape",
                  MatMulAllReduce.on(comm).weight(halves(1 + comm.rank(), 1)).prepare());
              operators.put(
                  "K of 256 to 65,534, not 255",
                  AllGatherMatMul.on(comm).weight(halves(255, 1)).prepare());
              operators.put(
                  "no bias",
                  MatMulReduceScatter.on(comm)
                      .weight(halves(256, 1))
                      .bias(comm.rank() == 1 ? halves(1) : null)
                      .prepare());
              operators.put(
                  "an A3 chip, not " + A2,
                  BatchMatMulReduceScatterAllToAll.on(Mesh.of(comm, 2, 1))
                      .weight(halves(1, 1, 1))
                      .prepare());
              operators.forEach((limit, operator) -> assertThat(operator.engine()).contains(limit));
            });
    assertThat(cann.group(2).resource("npu", "5").run(AscendTest::multiply))
        .allMatch(engine -> engine.contains("several share device 5"));
    assertThat(DeviceDouble.otherCann(A2).group(2).run(AscendTest::multiply))
        .allMatch(engine -> engine.contains("this CANN lacks it"));
  }

  @Test
  void ifOneRankCannotUseItsDeviceAllUseTheCpu(@TempDir Path empty) {
    assertThat(cann.group(2).resource("npu", "0", "8").run(AscendTest::multiply))
        .allMatch(engine -> engine.startsWith("oneDNN"));
    assertThat(
            cann.group(2)
                .option("internal.libraryFolder", empty.toString())
                .run(AscendTest::multiply))
        .allMatch(engine -> engine.startsWith("oneDNN"));
  }

  @Test
  void whatIsMissingIsNamed(@TempDir Path empty) {
    Map<String, LocalGroup> groups =
        Map.of(
            "has no resource 'npu'", LocalGroup.of(1),
            "has no resource 'Ascend910'", cann.group(1).option("npuResource", "Ascend910"),
            "libascendcl.so", cann.group(1).option("internal.libraryFolder", empty.toString()),
            "its address is 8, but the process sees 8", cann.group(2).resource("npu", "0", "8"));
    groups.forEach(
        (message, group) ->
            assertThatThrownBy(() -> group.option("device", "ascend").run(AscendTest::multiply))
                .hasMessageContaining(message));
    assertThatThrownBy(
            () ->
                cann.group(1)
                    .option("device", "ascend")
                    .run(
                        comm ->
                            MatMulAllReduce.on(comm)
                                .weight(halves(1, 1).to(ElementType.FLOAT64))
                                .prepare()))
        .hasMessageContaining("the operator is FLOAT64");
  }

  @ParameterizedTest
  @CsvSource({
    "aclrtSetDevice,2",
    "aclrtCreateStream,1",
    "HcclGetRootInfo,1",
    "HcclCommInitRootInfo,2",
    "aclrtSetDevice,3",
    "aclrtMalloc,2",
    "aclrtMalloc,6",
    "aclrtMalloc,11",
    "aclnnMatmul,2",
    "aclrtMemcpy,8",
    "aclCreateTensor,11",
    "aclCreateTensorList,4",
    "aclnnGroupedMatMulAllReduceGetWorkspaceSize,2",
    "aclnnGroupedMatMulAllReduce,1",
    "aclrtStreamQuery,11",
    "aclrtSynchronizeStreamWithTimeout,11"
  })
  void aFaultAnywhereReachesTheUserAndFreesAll(String function, long call) {
    cann.fail(function, call, 507015);
    assertThatThrownBy(() -> cann.group(2).option("device", "ascend").run(AscendTest::multiply))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll(
            function + " failed on Ascend device",
            function.startsWith("aclCreate")
                ? ": a planted fault"
                : "with code 507015: a planted fault");
  }

  @Test
  void runningOutOfMemoryGivesTheSizes() {
    assertThatThrownBy(
            () ->
                cann.withMemory(2000)
                    .group(1)
                    .run(
                        comm ->
                            MatMulAllReduce.on(comm)
                                .weight(halves(30, 30))
                                .prepare()
                                .run(halves(10, 30))))
        .hasMessageContainingAll("Cannot allocate 600 bytes", "beside the 1,800", "207001");
  }

  @Test
  void aDeviceThatHangsTimesOut() {
    assertThatThrownBy(
            () ->
                cann.group(2)
                    .option("timeout", "1s")
                    .forEach(
                        comm -> {
                          var op = MatMulAllReduce.on(comm).weight(halves(2, 2)).prepare();
                          comm.barrier();
                          cann.stall("nothing", 1);
                          op.run(halves(1, 2));
                        }))
        .hasMessageContaining("timed out (timeout = 1s)");
  }

  @Test
  void anotherThreadMayRunAndCloseAnOperator() {
    cann.group(1)
        .forEach(
            comm -> {
              var op = MatMulAllReduce.on(comm).weight(halves(2, 2)).prepare();
              assertThat(CompletableFuture.supplyAsync(() -> op.run(halves(1, 2))).join())
                  .isEqualTo(halves(1, 2));
              CompletableFuture.runAsync(op::close).join();
              cann.assertClean();
            });
  }

  @Test
  void nearestEqualsASearchOverAllPairs() {
    assertThat(SearchTest.checkOnDevices(ranks -> cann.group(ranks)))
        .allMatch(engine -> engine.startsWith("aclnn"));
  }

  @Test
  void tasksShareOneCopyOfReplicatedWeightsOnEachDevice() {
    assertThat(
            ReplicatedWeights.check(cann.group(4).resource("npu", "2", "6"), ElementType.BFLOAT16))
        .containsExactly("aclnnMatmul on " + A2, "aclnnMatmul on " + A2);
  }

  @Test
  void tasksThatCannotUseTheirDevicesShareOneCopyOnTheCpu() {
    assertThat(ReplicatedWeights.check(cann.group(4), ElementType.FLOAT64))
        .singleElement()
        .asString()
        .startsWith("OpenBLAS");
  }

  private static String engine(LocalGroup group, ElementType type) {
    return group
        .run(
            comm -> {
              var op =
                  MatMulAllReduce.on(comm).weight(Cases.filled(type, at -> at[0], 3, 1)).prepare();
              assertThat(op.run(Cases.filled(type, at -> 1, 1, 3)).toDoubleArray())
                  .containsExactly(3.0 * comm.size());
              return op.engine();
            })
        .get(0);
  }

  @Test
  void withoutItsKernelsAutoUsesTheCpuAndAscendGivesTheRemedy() {
    LocalGroup group = cann.without("ASCEND_OPP_PATH").group(2);
    assertThat(engine(group, ElementType.FLOAT16)).startsWith("oneDNN");
    assertThatThrownBy(() -> engine(group.option("device", "ascend"), ElementType.FLOAT16))
        .hasMessageContainingAll(
            "code 561107: no kernels were found", "Set spark.executorEnv.ASCEND_OPP_PATH");
  }

  @Test
  void withoutItsHomeNothingIsFused() {
    assertThat(engine(cann.without("ASCEND_HOME_PATH").group(2), ElementType.FLOAT16))
        .startsWith("aclnnMatmul on")
        .contains("it needs spark.executorEnv.ASCEND_HOME_PATH");
  }

  @ParameterizedTest
  @EnumSource(names = {"BFLOAT16", "FLOAT32"})
  void aFirstGenerationChipTakesOnlyFloat16(ElementType other) {
    LocalGroup group = DeviceDouble.cann(DeviceDouble.FIRST_GENERATION).group(2);
    assertThat(engine(group, ElementType.FLOAT16)).startsWith("aclnnMatmul on Ascend910A");
    assertThat(engine(group, other)).startsWith("oneDNN");
    assertThatThrownBy(() -> engine(group.option("device", "ascend"), other))
        .hasMessageContainingAll(
            "in " + other, "code 161002: the type is not supported", "Use FLOAT16");
  }

  @Test
  void a2ChipsFuseOnlyWithinAServer() {
    assertThat(
            engine(cann.withServers(2).group(4).option("internal.hosts", "2"), ElementType.FLOAT16))
        .startsWith("aclnnMatmul on")
        .contains("it needs A2 chips in one machine, not 2");
    assertThat(
            DeviceDouble.cann(A3)
                .withServers(2)
                .group(2)
                .option("internal.hosts", "2")
                .run(comm -> AllGatherMatMul.on(comm).weight(halves(256, 1)).prepare().engine()))
        .containsOnly("aclnnAllGatherMatmul on " + A3);
  }

  @Test
  void physicalDevicesAreComparedAndNotAddresses() {
    assertThat(engine(cann.dealing("37").group(2).resource("npu", "0"), ElementType.FLOAT16))
        .startsWith("aclnnMatmulAllReduce on");
    assertThat(engine(cann.dealing("3").group(2), ElementType.FLOAT16))
        .contains("several share device 3");
    assertThatThrownBy(
            () -> DeviceDouble.otherCann(A2).group(2).resource("npu", "4").forEach(Ascend::hccl))
        .hasMessageContaining("several share device 4");
  }

  @Test
  void theOperatorsAndTheViewOfAGroupShareOneCommunicator() {
    cann.group(4)
        .forEach(
            comm -> {
              var first = MatMulAllReduce.on(comm).weight(halves(2, 2)).prepare();
              first.run(halves(1, 2));
              assertThat(multiply(comm)).startsWith("aclnnGroupedMatMulAllReduce on");
              first.close();
              assertThat(multiply(comm.split(0, comm.rank())))
                  .startsWith("aclnnGroupedMatMulAllReduce on");
              assertThat(Ascend.hccl(comm).sum(1L)).isEqualTo(4);
              assertThat(multiply(comm.split(comm.rank() % 2, 0)))
                  .contains("on A2 chips it needs the same ranks as the first fused operator");
            });
    assertThat(cann.calls("HcclCommInitRootInfo")).isEqualTo(4);
  }

  @Test
  void closingAFusedOperatorFreesItsWeights() {
    cann.withMemory(100_000)
        .group(2)
        .forEach(
            comm -> {
              for (int i = 0; i < 6; i++) {
                try (var op = MatMulAllReduce.on(comm).weight(halves(100, 100)).prepare()) {
                  assertThat(op.engine()).startsWith("aclnnMatmulAllReduce on");
                  assertThat(op.run(halves(1, 100))).isEqualTo(halves(1, 100));
                }
              }
            });
  }
}
