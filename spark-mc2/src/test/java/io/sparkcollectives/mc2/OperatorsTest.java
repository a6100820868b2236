package io.sparkcollectives.mc2;

import static io.sparkcollectives.mc2.Cases.TYPES;
import static io.sparkcollectives.mc2.Cases.biasType;
import static io.sparkcollectives.mc2.Cases.filled;
import static io.sparkcollectives.mc2.Cases.floats;
import static io.sparkcollectives.mc2.Cases.group;
import static io.sparkcollectives.mc2.Cases.value;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.local.LocalGroup;
import io.sparkcollectives.mc2.internal.tiles.TileLoop;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Checks the operators against their definitions, written out as loops over doubles. */
class OperatorsTest {
  @Property(seed = "1", shrinking = ShrinkingMode.OFF)
  void groupsOfUnequalSizes(@ForAll long seed) {
    checkGroups(seed, 40, 70);
  }

  @Property(seed = "2", shrinking = ShrinkingMode.OFF)
  void anyMesh(@ForAll long seed) {
    checkMesh(seed, 12, 20);
  }

  @Property(seed = "3", tries = 40, shrinking = ShrinkingMode.OFF)
  void longRunsWhoseTilesGrowAndShrink(@ForAll long seed) {
    checkGroups(seed, 1500, 4);
    checkMesh(seed, 400, 4);
  }

  /** Wide 16-bit tiles are rounded in parts of unequal sizes, unless an algorithm is forced. */
  @ParameterizedTest
  @CsvSource({"BFLOAT16, auto, 3, AUTO", "FLOAT16, tcp, 5, AUTO", "BFLOAT16, tcp, 2, ALL_GATHER"})
  void wideSumsAreRoundedOnce(ElementType type, String transport, int ranks, Algorithm forced) {
    int rows = 701;
    int n = 1111;
    ToDoubleFunction<int[]> sum =
        at -> IntStream.range(0, ranks).map(r -> (at[0] % 61 + r) * (at[1] % 59 + r)).sum();
    List<Tensor> ys =
        LocalGroup.of(ranks)
            .option("transport", transport)
            .run(
                comm -> {
                  Tensor w = filled(type, at -> at[1] % 59 + comm.rank(), 1, n);
                  try (var op = MatMulAllReduce.on(comm.using(forced)).weight(w).prepare()) {
                    return op.run(filled(type, at -> at[0] % 61 + comm.rank(), rows, 1));
                  }
                });
    assertThat(ys).hasSize(ranks).containsOnly(filled(type, sum, rows, n));
  }

  /** Libraries cut a long K into blocks, and have other kernels for few rows. */
  @ParameterizedTest
  @EnumSource(names = {"FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64"})
  void largeWeightsTakeFewAndManyRowsInTurns(ElementType type) {
    LocalGroup.of(1)
        .forEach(
            comm -> {
              checkRowCounts(comm, type, 700, 130);
              checkRowCounts(comm, type, 2048, 2048);
            });
  }

  /** The weight's columns repeat, which keeps the expected products cheap. */
  private static void checkRowCounts(Communicator comm, ElementType type, int k, int n) {
    int period = 7;
    Tensor weight = filled(type, at -> value(1, at[0], at[1] % period), k, n);
    try (var op = MatMulAllReduce.on(comm).weight(weight).prepare()) {
      for (int rows : new int[] {33, 1, 100, 32, 1}) {
        double[][] y = new double[rows][period];
        for (int row = 0; row < rows; row++) {
          for (int i = 0; i < k * period; i++) {
            y[row][i % period] +=
                value(rows + 1, row, i / period) * value(1, i / period, i % period);
          }
        }
        assertThat(op.run(filled(type, at -> value(rows + 1, at), rows, k)))
            .isEqualTo(filled(type, at -> y[at[0]][at[1] % period], rows, n));
      }
    }
  }

  private static void checkGroups(long seed, int rows, int columns) {
    Random random = new Random(seed);
    int ranks = 1 + random.nextInt(5);
    ElementType type = TYPES.get(random.nextInt(4));
    boolean flipW = random.nextBoolean();
    boolean flipX = random.nextBoolean();
    int[][] sizes =
        Stream.generate(
                () ->
                    new int[] {
                      random.nextInt(3),
                      random.nextInt(rows),
                      random.nextInt(columns),
                      1 + random.nextInt(columns)
                    })
            .limit(1 + random.nextInt(4))
            .toArray(int[][]::new);
    List<Tensor> expected = new ArrayList<>();
    for (int[] size : sizes) {
      ToDoubleFunction<int[]> sum =
          at ->
              IntStream.range(0, ranks)
                  .mapToDouble(
                      r ->
                          value(seed, 3, r, at[5])
                              + IntStream.range(0, size[2] + r)
                                  .mapToDouble(
                                      k ->
                                          value(seed, 1, r, at[1], at[4], k)
                                              * value(seed, 2, r, size[3], k, at[5]))
                                  .sum())
                  .sum();
      expected.add(filled(type, sum, 1, size[0], 1, 1, size[1], size[3]));
    }
    group(ranks, random)
        .forEach(
            comm -> {
              int r = comm.rank();
              List<Tensor> xs = new ArrayList<>();
              List<Tensor> ws = new ArrayList<>();
              List<Tensor> bs = new ArrayList<>();
              for (int[] size : sizes) {
                int k = size[2] + r;
                int n = size[3];
                xs.add(
                    flipX
                        ? filled(
                            type,
                            at -> value(seed, 1, r, at[1], at[5], at[4]),
                            1,
                            size[0],
                            1,
                            1,
                            k,
                            size[1])
                        : filled(
                            type,
                            at -> value(seed, 1, r, at[1], at[4], at[5]),
                            1,
                            size[0],
                            1,
                            1,
                            size[1],
                            k));
                ws.add(
                    flipW
                        ? filled(type, at -> value(seed, 2, r, n, at[1], at[0]), n, k)
                        : filled(type, at -> value(seed, 2, r, n, at[0], at[1]), k, n));
                bs.add(filled(biasType(type), at -> value(seed, 3, r, at[0]), n));
              }
              try (var op =
                  GroupedMatMulAllReduce.on(comm)
                      .weights(ws)
                      .biases(bs)
                      .transposeWeight(flipW)
                      .transposeX(flipX)
                      .prepare()) {
                assertThat(op.run(xs)).isEqualTo(expected);
                assertThat(op.run(xs)).isEqualTo(expected);
              }
            });
  }

  private static void checkMesh(long seed, int mostRows, int columns) {
    Random random = new Random(seed);
    int ep = 1 + random.nextInt(3);
    int tp = 1 + random.nextInt(3);
    int local = 1 + random.nextInt(3);
    int shardType = random.nextInt(2);
    int rows = random.nextInt(mostRows);
    int width = 1 + random.nextInt(columns);
    int k = 1 + random.nextInt(columns);
    int c = shardType == 1 ? rows * tp : rows;
    ElementType type = TYPES.get(random.nextInt(4));
    group(ep * tp, random)
        .forEach(
            comm -> {
              int p = comm.rank() / tp;
              int t = comm.rank() % tp;
              Tensor x =
                  filled(type, at -> value(seed, 1, p, t, at[0], at[1], at[2]), local, ep * c, k);
              Tensor w =
                  filled(
                      type,
                      at -> value(seed, 2, p, t, at[0], at[1], at[2]),
                      local,
                      k,
                      shardType == 0 ? width * tp : width);
              Tensor bias =
                  filled(biasType(type), at -> value(seed, 3, p, t, at[0], at[1]), local, width);
              ToDoubleFunction<int[]> definition =
                  at -> {
                    int q = at[0] / local;
                    int l = at[0] % local;
                    int r = p * c + (shardType == 1 ? t * rows : 0) + at[1];
                    int h = (shardType == 0 ? t * width : 0) + at[2];
                    return value(seed, 3, q, t, l, at[2])
                        + IntStream.range(0, tp * k)
                            .mapToDouble(
                                i ->
                                    value(seed, 1, q, i / k, l, r, i % k)
                                        * value(seed, 2, q, i / k, l, i % k, h))
                            .sum();
                  };
              try (var op =
                  BatchMatMulReduceScatterAllToAll.on(Mesh.of(comm, ep, tp))
                      .weight(w)
                      .bias(bias)
                      .shardType(shardType)
                      .prepare()) {
                assertThat(op.run(x)).isEqualTo(filled(type, definition, ep * local, rows, width));
              }
            });
  }

  /** 256 + 1 is no bfloat16, so a partial sum that travelled in 16 bits would give 0. */
  @Test
  void partialSumsTravelInFloat32() {
    List<Tensor> ys =
        LocalGroup.run(
            2,
            comm -> {
              Tensor w =
                  Tensor.of(comm.rank() == 0 ? new float[] {256, 1} : new float[] {-256, 0}, 2, 1)
                      .to(ElementType.BFLOAT16);
              try (var op = GroupedMatMulAllReduce.on(comm).weights(List.of(w)).prepare()) {
                return op.run(List.of(Tensor.of(new float[] {1, 1}, 1, 2).to(ElementType.BFLOAT16)))
                    .get(0);
              }
            });
    assertThat(ys.get(1).toFloatArray()).containsExactly(1);
  }

  /** On one host the tiles are sent in batches, and between hosts beside the matmuls. */
  @ParameterizedTest
  @CsvSource({"3, FLOAT32, 300", "4, FLOAT32, 300", "6, FLOAT32, 300", "3, FLOAT16, 900"})
  void theBitsDoNotDependOnTheLinks(int ranks, ElementType type, int n) {
    LocalGroup.RankFunction<List<Tensor>> both =
        comm -> {
          Random random = new Random(comm.rank());
          Tensor x = filled(type, at -> random.nextGaussian(), 1, 1200, 40);
          Tensor w = filled(type, at -> random.nextGaussian(), 1, 40, n);
          Mesh mesh = Mesh.of(comm, ranks == 6 ? 2 : 1, ranks == 6 ? 3 : ranks);
          try (var grouped =
                  GroupedMatMulAllReduce.on(comm).weights(List.of(w.reshape(40, n))).prepare();
              var batched = BatchMatMulReduceScatterAllToAll.on(mesh).weight(w).prepare()) {
            return List.of(grouped.run(List.of(x)).get(0), batched.run(x));
          }
        };
    assertThat(LocalGroup.run(ranks, both))
        .isEqualTo(LocalGroup.of(ranks).option("transport", "tcp").run(both));
  }

  /**
   * Rank 1 joins tile i's transfer only after rank 0 has computed tile i + 1: unfused, they would
   * wait for ever.
   */
  @Test
  void theNextTileIsComputedWhileATransferRuns() {
    List<CountDownLatch> computed = Stream.generate(() -> new CountDownLatch(1)).limit(4).toList();
    LocalGroup.forEach(
        2,
        comm -> {
          List<Tensor> tiles =
              IntStream.range(0, 4).mapToObj(i -> Tensor.of(new int[] {i})).toList();
          if (comm.rank() == 0) {
            TileLoop.Stage<Integer> send =
                (tile, slot) -> {
                  computed.get(tile).countDown();
                  return comm.async().allReduce(tiles.get(tile), ReduceOp.SUM);
                };
            TileLoop.run(
                GroupCommunicator.contextOf(comm),
                List.of(0, 1, 2, 3),
                List.of(send, (tile, slot) -> TileLoop.DONE),
                0);
          } else {
            for (int i = 0; i < 4; i++) {
              assertThat(computed.get(Math.min(i + 1, 3)).await(20, TimeUnit.SECONDS)).isTrue();
              comm.allReduce(tiles.get(i), ReduceOp.SUM);
            }
          }
          assertThat(tiles.stream().map(tile -> tile.toIntArray()[0])).containsExactly(0, 2, 4, 6);
        });
  }

  @Test
  void ranksWithOtherShapesOfOneSizeAreCaught() {
    LocalGroup.RankAction action =
        comm -> {
          try (var op =
              GroupedMatMulAllReduce.on(comm)
                  .weights(List.of(floats(3, 2 + 2 * comm.rank())))
                  .prepare()) {
            op.run(List.of(floats(4 - 2 * comm.rank(), 3)));
          }
        };
    assertThatThrownBy(() -> LocalGroup.forEach(2, action))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("rank 0", "[[4, 2]]", "rank 1", "[[2, 4]]");
  }

  @Test
  void badArgumentsNameWhatWasFoundAndExpected() {
    LocalGroup.forEach(
        2,
        comm -> {
          var grouped =
              GroupedMatMulAllReduce.on(comm).weights(List.of(floats(3, 2), floats(3, 2)));
          var batched =
              BatchMatMulReduceScatterAllToAll.on(Mesh.of(comm, 1, 2)).weight(floats(1, 3, 5));
          try (var packed = grouped.splitItem(3).prepare();
              var listed = grouped.prepare();
              var rows = batched.shardType(1).prepare()) {
            Map<String, Runnable> calls = new LinkedHashMap<>();
            calls.put("splitItem is 4; expected 0, 1, 2 or 3", () -> grouped.splitItem(4));
            calls.put(
                "weights[0] is INT32",
                () -> grouped.weights(List.of(Tensor.of(new int[1], 1, 1))).prepare());
            calls.put(
                "weights[1] has K = 4; expected 3",
                () -> grouped.weights(List.of(floats(3, 2), floats(4, 2))).splitItem(1).prepare());
            calls.put(
                "biases[1] has shape [3]; expected [2]",
                () -> grouped.biases(List.of(floats(2), floats(3))).prepare());
            calls.put(
                "groupList[1] is 1; expected at least 2",
                () -> packed.run(List.of(floats(4, 3)), new long[] {2, 1}));
            calls.put(
                "groupList ends at 3; expected 4",
                () -> packed.run(List.of(floats(4, 3)), new long[] {2, 3}));
            calls.put("expected a groupList", () -> packed.run(List.of(floats(4, 3))));
            calls.put(
                "x[1] has shape [1, 4], so K = 4; expected 3",
                () -> listed.run(List.of(floats(1, 3), floats(1, 4))));
            calls.put(
                "expected 2 to 6 dimensions",
                () -> listed.run(List.of(floats(1, 1, 1, 1, 1, 1, 3), floats(1, 3))));
            calls.put(
                "x[0] is FLOAT64; expected FLOAT32",
                () -> listed.run(List.of(Tensor.of(new double[3], 1, 3), floats(1, 3))));
            calls.put("2 x 2 needs 4 ranks, but the communicator has 2", () -> Mesh.of(comm, 2, 2));
            calls.put("H = 5; shardType 0 expects a multiple of tp = 2", batched::prepare);
            calls.put(
                "bias has shape [1, 4]; expected [1, 5] or [1, 1, 5]",
                () -> batched.shardType(1).bias(floats(1, 4)).prepare());
            calls.put(
                "C = 3; shardType 1 expects a multiple of tp = 2", () -> rows.run(floats(1, 3, 3)));
            calls.forEach(
                (message, call) ->
                    assertThatIllegalArgumentException()
                        .isThrownBy(call::run)
                        .withMessageContaining(message));
          }
          var closed = grouped.prepare();
          closed.close();
          assertThatThrownBy(() -> closed.run(List.of(floats(1, 3), floats(1, 3))))
              .hasMessageContaining("closed");
        });
  }
}
