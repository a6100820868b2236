package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.jna.NativeLibrary;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.Ascend;
import io.sparkcollectives.mc2.DeviceDouble;
import io.sparkcollectives.mc2.Golden;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.distributed.AscendDiscovery;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * The Ascend and CUDA bindings against their doubles, on an executor whose devices Spark has
 * discovered. dev/cluster-test makes eight NPUs visible.
 */
class DevicesTest {
  private static final String NPU = "Ascend910";
  private static SparkSession spark;
  private static String cann;
  private static String otherCann;
  private static String cuda;

  @BeforeAll
  static void start(@TempDir Path folder) throws IOException {
    cann = DeviceDouble.cann(DeviceDouble.A2).folder();
    otherCann = DeviceDouble.otherCann(DeviceDouble.A2).folder();
    cuda = DeviceDouble.cuda().folder();
    Path gpus =
        Files.writeString(
            folder.resolve("gpus"), "#!/bin/sh\necho '{\"name\":\"gpu\",\"addresses\":[\"5\"]}'");
    assertThat(gpus.toFile().setExecutable(true)).isTrue();
    spark =
        Sparks.start(
            "local-cluster[1,8,2048]",
            "spark.jars="
                + Stream.of(Tensor.class, Sparks.class, Golden.class)
                    .map(Sparks::jarOf)
                    .collect(Collectors.joining(",")),
            "spark.resources.discoveryPlugin=" + AscendDiscovery.class.getName(),
            "spark.collectives.npuResource=" + NPU,
            "spark.worker.resource." + NPU + ".amount=8",
            "spark.executor.resource." + NPU + ".amount=8",
            "spark.task.resource." + NPU + ".amount=1",
            "spark.worker.resource.gpu.amount=1",
            "spark.worker.resource.gpu.discoveryScript=" + gpus,
            "spark.executor.resource.gpu.amount=1",
            "spark.task.resource.gpu.amount=0.125",
            "spark.executorEnv.ASCEND_HOME_PATH=" + cann,
            "spark.executorEnv.ASCEND_OPP_PATH=" + cann,
            "spark.executorEnv.LD_LIBRARY_PATH=" + cann + ":" + cuda);
  }

  @AfterAll
  static void stop() {
    spark.stop();
  }

  /** Asks the executor's copy of a double. */
  private static <R> R onExecutor(
      String library, org.apache.spark.api.java.function.Function<NativeLibrary, R> question) {
    return Sparks.numbers(spark, 1, 1)
        .map(
            unused -> {
              NativeLibrary loaded = NativeLibrary.getInstance(library + "/double.so");
              Loaded.ALL.add(loaded);
              return question.call(loaded);
            })
        .first();
  }

  /** Holds the doubles on the executor, so that JNA does not unload them. */
  private static final class Loaded {
    static final Set<NativeLibrary> ALL = ConcurrentHashMap.newKeySet();
  }

  private static long calls(String library, String function) {
    return onExecutor(
        library, loaded -> loaded.getFunction("double_calls").invokeLong(new Object[] {function}));
  }

  private static void useChip(String chip) {
    onExecutor(cann, loaded -> loaded.getFunction("double_chip").invokeInt(new Object[] {chip}));
  }

  private static long liveObjects(String library) {
    return onExecutor(
        library, loaded -> loaded.getFunction("double_live").invokeLong(new Object[0]));
  }

  @AfterEach
  void nothingIsLeft() throws Exception {
    for (String library : List.of(cann, otherCann, cuda)) {
      Sparks.await("all is freed", Duration.ofSeconds(20), () -> liveObjects(library) == 0);
      assertThat(
              DevicesTest.<String>onExecutor(
                  library,
                  loaded ->
                      loaded.getFunction("double_violation").invokeString(new Object[0], false)))
          .isEmpty();
    }
  }

  @Test
  void theGoldenFilesPassOnBothPaths() throws IOException {
    for (Path file : Golden.files()) {
      String path = file.toString();
      int ranks = Golden.ranks(file);
      Collectives<Integer> gang = Collectives.on(Sparks.numbers(spark, ranks, ranks)).ranks(ranks);
      Collectives.RunFunction<Integer, String> check =
          (comm, unused) -> Golden.check(comm, Path.of(path), ElementType.BFLOAT16);
      useChip(path.contains("grouped") ? DeviceDouble.A2 : DeviceDouble.A3);
      assertThat(gang.run(check))
          .startsWith("aclnn")
          .matches(engine -> engine.startsWith("aclnnMatmul on") == (ranks == 6));
      assertThat(gang.option("internal.libraryFolder", otherCann).run(check))
          .startsWith("aclnnMatmul on");
    }
  }

  @Test
  void theRingSampleGoesThroughHccl() {
    List<String> received =
        Collectives.on(Sparks.numbers(spark, 8, 8))
            .ranks(8)
            .run(
                (comm, unused) -> {
                  int[] mine = new int[8];
                  int[] theirs = new int[8];
                  Arrays.fill(mine, comm.rank());
                  Ascend.hccl(comm)
                      .batchSendRecv(
                          List.of(
                              Transfer.send(Tensor.of(mine), (comm.rank() + 1) % 8),
                              Transfer.receive(Tensor.of(theirs), (comm.rank() + 7) % 8)));
                  return new ArrayList<>(comm.allGatherObjects(Arrays.toString(theirs)));
                });
    assertThat(received)
        .isEqualTo(
            IntStream.range(0, 8)
                .mapToObj(rank -> Collections.nCopies(8, (rank + 7) % 8).toString())
                .toList());
    assertThat(calls(cann, "HcclBatchSendRecv")).isEqualTo(8);
  }

  private static void assertUses(
      String library, String function, Mc2.OnRows<? extends Mc2.OnRows<?>> operator) {
    long before = calls(library, function);
    Dataset<Row> rows = Mc2Test.rows(spark, 3, "id * id % 7 % 3", "8");
    Mc2Test.assertProducts(
        ((Mc2.OnRows<?>) operator.bias(Mc2Test.biases(spark, "5"))).transform(rows), true, g -> 5);
    assertThat(calls(library, function)).isGreaterThan(before);
  }

  @Test
  void theSameDataFrameCallsUseTheDevice() {
    Dataset<Row> weights = Mc2Test.weights(spark, "8", "5");
    Mc2.Grouped grouped =
        Mc2.groupedMatMul(weights).layout(Layout.SPLIT).ranks(4).elementType(ElementType.FLOAT16);
    useChip(DeviceDouble.A2);
    assertUses(cann, "aclnnGroupedMatMulAllReduce", grouped);
    assertUses(cann, "aclnnMatmul", grouped.ranks(3));
    assertUses(cann, "aclnnMatmul", grouped.layout(Layout.BY_GROUP));
    assertUses(cuda, "cublasGemmEx", grouped.option("device", "cuda"));
    useChip(DeviceDouble.A3);
    Mc2.Batched batched =
        Mc2.batchMatMulReduceScatterAllToAll(weights).mesh(2, 2).elementType(ElementType.BFLOAT16);
    assertUses(cann, "aclnnBatchMatMulReduceScatterAlltoAll", batched);
    assertUses(cann, "aclnnBatchMatMulReduceScatterAlltoAll", batched.shardType(1));
  }

  /** Twelve tasks, up to eight at a time, in the layout that small weights get by default. */
  private static Dataset<Row> replicated(String device, String keep) {
    return Mc2.groupedMatMul(Mc2Test.weights(spark, "8", "5"))
        .elementType(ElementType.FLOAT16)
        .option("device", device)
        .option("internal.keepWeights", keep)
        .transform(Mc2Test.rows(spark, 12, "id % 3", "8"));
  }

  /** {@link #nothingIsLeft} checks that the weights are freed in the end. */
  @Test
  void tasksShareTheReplicatedWeightsOnTheirGpu() {
    long handles = calls(cuda, "cublasCreate_v2");
    long copies = calls(cuda, "cudaMemcpyAsync");
    long products = calls(cuda, "cublasGemmEx");
    for (int query = 0; query < 2; query++) {
      Mc2Test.assertProducts(replicated("cuda", "8s"), false, g -> 5);
    }
    assertThat(liveObjects(cuda)).as("kept for the next query").isPositive();
    assertThat(calls(cuda, "cublasCreate_v2") - handles).as("one for each stream").isEqualTo(3);
    assertThat(calls(cuda, "cublasGemmEx") - products).isEqualTo(1 + 2 * 12 * 3);
    assertThat(calls(cuda, "cudaMemcpyAsync") - copies)
        .as("the trial, each weight once, and x and y of each product")
        .isEqualTo(1 + 3 + 2 * (2 * 12 * 3));
  }

  @Test
  void eachNpuGetsOneCopyOfTheReplicatedWeights() {
    long opened = calls(cann, "aclrtSetDevice");
    long products = calls(cann, "aclnnMatmul");
    long copies = calls(cann, "aclrtMemcpy");
    Mc2Test.assertProducts(replicated("ascend", "3s"), false, g -> 5);
    opened = calls(cann, "aclrtSetDevice") - opened;
    assertThat(opened).isBetween(2L, 8L);
    assertThat(calls(cann, "aclnnMatmul") - products).isEqualTo(opened + 12 * 3);
    assertThat(calls(cann, "aclrtMemcpy") - copies).isEqualTo((1 + 3) * opened + 2 * (12 * 3));
  }

  @Test
  void afterAFaultTheDeviceIsOpenedAnewAndSparksRetrySucceeds() {
    long handles = calls(cuda, "cublasCreate_v2");
    long faulty = calls(cuda, "cublasGemmEx") + 5;
    onExecutor(
        cuda,
        loaded ->
            loaded.getFunction("double_fail").invokeInt(new Object[] {"cublasGemmEx", faulty, 13}));
    Mc2Test.assertProducts(replicated("cuda", "3s"), false, g -> 5);
    assertThat(calls(cuda, "cublasCreate_v2") - handles).isEqualTo(2 * 3);
  }

  @Test
  void aDeviceThatCannotBeUsedIsOneWarning() throws IOException {
    Mc2.Grouped doubles =
        Mc2.groupedMatMul(Mc2Test.weights(spark, "8", "5")).elementType(ElementType.FLOAT64);
    for (Mc2.Grouped operator : List.of(doubles.ranks(3), doubles)) {
      Mc2Test.assertProducts(
          operator.transform(Mc2Test.rows(spark, 3, "id % 3", "8")), false, g -> 5);
    }
    Path log =
        Path.of(
            System.getenv("SPARK_HOME"),
            "work",
            spark.sparkContext().applicationId(),
            "0",
            "stderr");
    assertThat(Files.readAllLines(log))
        .filteredOn(line -> line.contains("compute on the CPU"))
        .singleElement()
        .asString()
        .contains("the operator is FLOAT64");
  }
}
