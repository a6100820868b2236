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

/** The real bindings of the operators, against the double. */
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
      assertThat(cann.calls(beyondLimits ? fused : "aclnnMatmul")).isZero();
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
    "aclrtMalloc,2",
    "aclrtMalloc,7",
    "aclrtMemcpy,4",
    "aclCreateTensor,5",
    "aclCreateTensorList,4",
    "aclnnGroupedMatMulAllReduceGetWorkspaceSize,2",
    "aclnnGroupedMatMulAllReduce,1",
    "aclrtSynchronizeStreamWithTimeout,5"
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
    assertThatThrownBy(() -> cann.withMemory(20).group(1).run(AscendTest::multiply))
        .hasMessageContainingAll("Cannot allocate 24 bytes", "beside the 12", "207001");
  }

  @Test
  void aDeviceThatHangsTimesOut() {
    cann.stall("nothing", 1);
    assertThatThrownBy(() -> cann.group(2).option("timeout", "1s").run(AscendTest::multiply))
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
}
