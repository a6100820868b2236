package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.distributed.Mc2;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests of calls that meet no failure; see {@link OnExecutors}. */
interface CallsOnExecutors {
  SparkSession spark();

  @Test
  default void ranksRunInDifferentJvms() {
    Tensor pids =
        Collectives.on(Sparks.numbers(spark(), 4, 4))
            .run(
                (comm, items) ->
                    comm.allGather(Tensor.of(new long[] {ProcessHandle.current().pid()})));
    assertThat(Arrays.stream(pids.toLongArray()).distinct())
        .hasSize(2)
        .doesNotContain(ProcessHandle.current().pid());
  }

  @Test
  default void allocatedTensorsAreUsedWhereTheyLie() {
    int n = 1 << 19;
    List<int[]> results =
        Collectives.on(Sparks.numbers(spark(), 4, 4))
            .mapPartitions(
                (comm, items) -> {
                  Tensor data = comm.allocate(ElementType.INT32, n);
                  Tensor other = comm.allocate(ElementType.INT32, n);
                  Tensor part = comm.allocate(ElementType.INT32, n / 4);
                  data.asIntBuffer().put(IntStream.range(0, n).map(i -> i + comm.rank()).toArray());
                  comm.allReduce(data, ReduceOp.SUM);
                  comm.reduceScatterInto(data, ReduceOp.SUM, part);
                  comm.allGatherInto(part, other);
                  comm.allToAllInto(other, data);
                  // This JVM has also mapped the tensor 'other' of both ranks on the other
                  // executor.
                  long files =
                      Files.readAllLines(Path.of("/proc/self/maps")).stream()
                          .filter(line -> line.contains("/dev/shm/spark-collectives-"))
                          .map(line -> line.split("[- ]", 3))
                          .filter(
                              at -> Long.parseLong(at[1], 16) - Long.parseLong(at[0], 16) == 4L * n)
                          .count();
                  assertThat(files).isGreaterThanOrEqualTo(4 + 2);
                  return List.of(data.toIntArray()).iterator();
                })
            .collect();
    for (int rank = 0; rank < 4; rank++) {
      int first = rank * n / 4;
      assertThat(results.get(rank))
          .isEqualTo(IntStream.range(0, n).map(i -> 16 * (first + i % (n / 4)) + 24).toArray());
    }
  }

  /** Each rank returns right after its last line, which must still arrive before the call ends. */
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  default void everyLogLineReachesTheDriver(boolean eager) {
    Collectives.PartitionFunction<Integer, Integer> logging =
        (comm, items) -> {
          IntStream.range(0, 2000).forEach(i -> comm.log("line " + i));
          return items;
        };
    Collectives<Integer> gang = Collectives.on(Sparks.numbers(spark(), 4, 4)).ranks(4);
    ByteArrayOutputStream printed = new ByteArrayOutputStream();
    PrintStream standardOutput = System.out;
    System.setOut(new PrintStream(printed, true, StandardCharsets.UTF_8));
    try {
      if (eager) {
        gang.run((comm, items) -> logging.apply(comm, items.iterator()).next());
      } else {
        gang.mapPartitions(logging).count();
      }
    } finally {
      System.setOut(standardOutput);
    }
    List<String> lines = printed.toString(StandardCharsets.UTF_8).lines().toList();
    for (int rank = 0; rank < 4; rank++) {
      String prefix = "[rank " + rank + "] ";
      assertThat(lines.stream().filter(line -> line.startsWith(prefix)).toList())
          .isEqualTo(IntStream.range(0, 2000).mapToObj(i -> prefix + "line " + i).toList());
    }
  }

  record Unregistered(List<Integer> ranks) {}

  @Test
  default void objectsNeedNoKryoRegistration() {
    Unregistered merged =
        Collectives.on(Sparks.numbers(spark(), 4, 4))
            .run(
                (comm, items) ->
                    comm.allReduceObject(
                        new Unregistered(List.of(comm.rank())),
                        (a, b) ->
                            new Unregistered(
                                Stream.concat(a.ranks().stream(), b.ranks().stream()).toList())));
    assertThat(merged.ranks()).containsExactly(0, 1, 2, 3);
  }

  /** The partial results are 128 MB, and the driver accepts 12. */
  @Test
  default void onlyTheResultReachesTheDriver() {
    double[] total =
        Collectives.on(Sparks.numbers(spark(), 16, 16))
            .aggregate(
                1_000_000,
                (acc, i) -> Arrays.setAll(acc, j -> acc[j] + Math.sqrt(j) + i),
                ReduceOp.SUM);
    assertThat(total).hasSize(1_000_000);
    assertThat(total[810_000]).isEqualTo(16 * 900 + 120);
  }

  @Test
  default void dataFramesAndFusedOperators() {
    Dataset<Row> rows = Mc2Test.rows(spark(), 3, "id % 3", "5");
    Dataset<Row> weights = Mc2Test.weights(spark(), "5", "7");
    assertThat(
            Collectives.on(rows.selectExpr("array(id) AS v"))
                .reduceScatter("v", ReduceOp.SUM)
                .first()
                .getList(2))
        .containsExactly(1770L);
    for (Layout layout : Layout.values()) {
      Mc2Test.assertProducts(
          Mc2.groupedMatMul(weights).layout(layout).transform(rows), false, g -> 7);
    }
    Mc2Test.assertProducts(
        Mc2.batchMatMulReduceScatterAllToAll(weights)
            .mesh(2, 2)
            .elementType(ElementType.FLOAT32)
            .transform(rows),
        false,
        g -> 7);
  }
}
