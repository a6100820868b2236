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
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.local.LocalGroup;
import io.sparkcollectives.mc2.AllToAllAllGatherBatchMatMul.Output;
import io.sparkcollectives.mc2.internal.gramian.TiledGramian;
import io.sparkcollectives.mc2.internal.tiles.ActivationKernel;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.function.IntToDoubleFunction;
import java.util.function.ToDoubleBiFunction;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Checks the all-gather, plain and routed operators and the Gramian against their definitions. */
class FamilyTest {
  private static double sum(int count, IntToDoubleFunction term) {
    return IntStream.range(0, count).mapToDouble(term).sum();
  }

  private static double activate(Activation activation, double v) {
    return switch (activation) {
      case NONE -> v;
      case GELU -> v / 2 * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (v + 0.044715 * v * v * v)));
      case SILU -> v / (1 + Math.exp(-v));
      case RELU -> Math.max(v, 0);
      case FAST_GELU -> v / (1 + Math.exp(-1.702 * v));
    };
  }

  @Property(seed = "3", shrinking = ShrinkingMode.OFF)
  void theMirrorOnAnyMesh(@ForAll long seed) {
    Random random = new Random(seed);
    int ep = 1 + random.nextInt(3);
    int tp = 1 + random.nextInt(3);
    int local = 1 + random.nextInt(3);
    int shardType = random.nextInt(2);
    int rows = random.nextInt(10);
    int width = 1 + random.nextInt(12);
    int n = 1 + random.nextInt(12);
    int c = shardType == 1 ? rows * tp : rows;
    int h = shardType == 0 ? width * tp : width;
    ElementType type = TYPES.get(random.nextInt(4));
    Activation activation = Activation.values()[random.nextInt(5)];
    group(ep * tp, random)
        .forEach(
            comm -> {
              int r = comm.rank();
              Tensor x =
                  filled(
                      type,
                      at -> value(seed, 1, r, at[0], at[1], at[2]) / 32,
                      ep * local,
                      rows,
                      width);
              Tensor w =
                  filled(type, at -> value(seed, 2, r, at[0], at[1], at[2]) / 32, local, h, n);
              Tensor bias =
                  filled(biasType(type), at -> value(seed, 3, r, at[0], at[1]) / 32, local, n);
              ToDoubleFunction<int[]> gathered =
                  at -> {
                    int u = shardType == 0 ? at[2] / width : at[1] % c / rows;
                    return value(
                            seed,
                            1,
                            at[1] / c * tp + u,
                            r / tp * local + at[0],
                            at[1] % rows,
                            at[2] % width)
                        / 32;
                  };
              ToDoubleFunction<int[]> product =
                  at ->
                      value(seed, 3, r, at[0], at[2]) / 32
                          + sum(
                              h,
                              k ->
                                  gathered.applyAsDouble(new int[] {at[0], at[1], k})
                                      * value(seed, 2, r, at[0], k, at[2])
                                      / 32);
              try (var op =
                  AllToAllAllGatherBatchMatMul.on(Mesh.of(comm, ep, tp))
                      .weight(w)
                      .bias(bias)
                      .shardType(shardType)
                      .activation(activation)
                      .prepare()) {
                List<Tensor> outputs =
                    op.run(x, List.of(Output.PRE_ACTIVATION, Output.GATHERED, Output.Y));
                assertThat(outputs.get(0)).isEqualTo(filled(type, product, local, ep * c, n));
                assertThat(outputs.get(1)).isEqualTo(filled(type, gathered, local, ep * c, h));
                Cases.assertClose(
                    outputs.get(2),
                    filled(
                        type,
                        at -> activate(activation, product.applyAsDouble(at)),
                        local,
                        ep * c,
                        n));
                assertThat(op.run(x)).isEqualTo(outputs.get(2));
              }
            });
  }

  @ParameterizedTest
  @EnumSource(Activation.class)
  void activationsKeepTheirRelativePrecisionFarFromZero(Activation activation) {
    float[] values = new float[8001];
    for (int i = 0; i < values.length; i++) {
      values[i] = (i - 4000) / 200f;
    }
    float[] results = new float[values.length];
    new ActivationKernel(OperatorSpec.FusedActivation.valueOf(activation.name()))
        .apply(Span.of(Tensor.of(values)), null, Span.of(Tensor.of(results)));
    for (int i = 0; i < values.length; i++) {
      double expected = activate(activation, values[i]);
      assertThat((double) results[i])
          .as("at %s", values[i])
          .isCloseTo(expected, within(1e-5 * Math.abs(expected) + 1e-14));
    }
    float[] extremes = {Float.POSITIVE_INFINITY, Float.MAX_VALUE, 500, Float.NaN, -Float.MAX_VALUE};
    Span span = Span.of(Tensor.of(extremes));
    new ActivationKernel(OperatorSpec.FusedActivation.valueOf(activation.name()))
        .apply(span, null, span);
    assertThat(extremes)
        .containsExactly(
            Float.POSITIVE_INFINITY,
            Float.MAX_VALUE,
            500,
            Float.NaN,
            activation == Activation.NONE ? -Float.MAX_VALUE : 0);
  }

  @Property(seed = "4", shrinking = ShrinkingMode.OFF)
  void summedProducts(@ForAll long seed) {
    Random random = new Random(seed);
    int ranks = 1 + random.nextInt(5);
    int m = random.nextInt(70);
    int k = random.nextInt(20);
    int n = random.nextInt(20);
    ElementType type = TYPES.get(random.nextInt(4));
    Tensor expected =
        filled(
            type,
            at ->
                sum(
                    ranks,
                    r ->
                        value(seed, 3, r, at[1])
                            + sum(
                                k + r,
                                i -> value(seed, 1, r, at[0], i) * value(seed, 2, r, i, at[1]))),
            m,
            n);
    group(ranks, random)
        .forEach(
            comm -> {
              int r = comm.rank();
              Tensor x = filled(type, at -> value(seed, 1, r, at[0], at[1]), m, k + r);
              Tensor w = filled(type, at -> value(seed, 2, r, at[0], at[1]), k + r, n);
              Tensor bias = filled(biasType(type), at -> value(seed, 3, r, at[0]), n);
              try (var all = MatMulAllReduce.on(comm).weight(w).bias(bias).prepare();
                  var scattered =
                      MatMulReduceScatter.on(comm.using(Algorithm.RING))
                          .weight(w)
                          .bias(bias)
                          .prepare()) {
                int first = r * (m / ranks) + Math.min(r, m % ranks);
                assertThat(all.run(x)).isEqualTo(expected);
                assertThat(scattered.run(x))
                    .isEqualTo(expected.slice(first, first + m / ranks + (r < m % ranks ? 1 : 0)));
              }
            });
  }

  @Property(seed = "5", shrinking = ShrinkingMode.OFF)
  void gatheredRowsOfAnyNumber(@ForAll long seed) {
    Random random = new Random(seed);
    int[] rows = random.ints(1 + random.nextInt(5), 0, 25).toArray();
    int k = random.nextInt(20);
    ElementType type = TYPES.get(random.nextInt(4));
    Tensor all = filled(type, at -> value(seed, 1, at[0], at[1]), IntStream.of(rows).sum(), k);
    group(rows.length, random)
        .forEach(
            comm -> {
              int r = comm.rank();
              int first = IntStream.of(rows).limit(r).sum();
              try (var op =
                  AllGatherMatMul.on(comm)
                      .weight(filled(type, at -> value(seed, 2, r, at[0], at[1]), k, 3 + r))
                      .bias(filled(biasType(type), at -> value(seed, 3, r, at[0]), 3 + r))
                      .prepare()) {
                assertThat(op.run(all.slice(first, first + rows[r])))
                    .isEqualTo(
                        filled(
                            type,
                            at ->
                                value(seed, 3, r, at[1])
                                    + sum(
                                        k,
                                        i ->
                                            value(seed, 1, at[0], i) * value(seed, 2, r, i, at[1])),
                            all.shape()[0],
                            3 + r));
              }
            });
  }

  private record Token(int expert, int rank, int index) {}

  @Property(seed = "6", shrinking = ShrinkingMode.OFF)
  void unevenRoutingThereAndBack(@ForAll long seed) {
    Random random = new Random(seed);
    int ranks = 1 + random.nextInt(4);
    int experts = 1 + random.nextInt(7);
    int k = 1 + random.nextInt(10);
    int n = 1 + random.nextInt(10);
    ElementType type = TYPES.get(random.nextInt(4));
    int[][] counts = new int[ranks][experts];
    List<Token> tokens = new ArrayList<>();
    for (int e = 0; e < experts; e++) {
      for (int r = 0; r < ranks; r++) {
        counts[r][e] = random.nextInt(3) == 0 ? 0 : random.nextInt(e == 1 ? 60 : 6);
        for (int i = 0; i < counts[r][e]; i++) {
          tokens.add(new Token(e, r, i));
        }
      }
    }
    ToDoubleBiFunction<Token, Integer> input =
        (token, i) -> value(seed, 1, token.expert(), token.rank(), token.index(), i);
    Function<List<Token>, Tensor> inputs =
        some -> filled(type, at -> input.applyAsDouble(some.get(at[0]), at[1]), some.size(), k);
    Function<List<Token>, Tensor> products =
        some ->
            filled(
                type,
                at -> {
                  Token token = some.get(at[0]);
                  return value(seed, 3, token.expert(), at[1])
                      + sum(
                          k,
                          i ->
                              input.applyAsDouble(token, i)
                                  * value(seed, 2, token.expert(), i, at[1]));
                },
                some.size(),
                n);
    group(ranks, random)
        .forEach(
            comm -> {
              int r = comm.rank();
              int first = r * (experts / ranks) + Math.min(r, experts % ranks);
              int local = experts / ranks + (r < experts % ranks ? 1 : 0);
              List<Token> home = tokens.stream().filter(token -> token.rank() == r).toList();
              List<Token> guests =
                  tokens.stream()
                      .filter(token -> first <= token.expert() && token.expert() < first + local)
                      .toList();
              Tensor w =
                  filled(type, at -> value(seed, 2, first + at[0], at[1], at[2]), local, k, n);
              Tensor bias =
                  filled(biasType(type), at -> value(seed, 3, first + at[0], at[1]), local, n);
              Routing routing = Routing.of(comm, counts[r]);
              assertThat(routing.firstExpert()).isEqualTo(first);
              assertThat(routing.expertRows())
                  .containsExactly(
                      IntStream.range(first, first + local)
                          .map(e -> Stream.of(counts).mapToInt(row -> row[e]).sum())
                          .toArray());
              try (var there = AllToAllVGroupedMatMul.on(comm).weight(w).bias(bias).prepare();
                  var back = GroupedMatMulAllToAllV.on(comm).weight(w).bias(bias).prepare()) {
                assertThat(there.run(inputs.apply(home), routing))
                    .isEqualTo(products.apply(guests));
                assertThat(back.run(inputs.apply(guests), routing)).isEqualTo(products.apply(home));
              }
            });
  }

  @Property(seed = "7", shrinking = ShrinkingMode.OFF)
  void gramianOfUnevenBatches(@ForAll long seed) {
    Random random = new Random(seed);
    int[] rows = random.ints(1 + random.nextInt(5), 0, 12).toArray();
    int n = 1 + random.nextInt(29);
    ElementType type = TYPES.get(random.nextInt(4));
    int[] order = IntStream.range(0, rows.length).map(i -> (i + n) % rows.length).toArray();
    List<List<Span>> bands =
        group(rows.length, random)
            .run(
                comm -> {
                  int r = comm.rank();
                  Tensor mine = filled(type, at -> value(seed, r, at[0], at[1]), rows[r], n);
                  try (var sum = new TiledGramian(comm, type, n)) {
                    sum.add(Span.of(mine.slice(0, rows[r] / 3)), order);
                    sum.add(Span.of(mine.slice(rows[r] / 3, rows[r])), order);
                    return sum.band();
                  }
                });
    assertThat(
            Tensors.join(
                    ElementType.FLOAT64,
                    bands.stream().flatMap(List::stream).map(Span::asTensor).toList())
                .reshape(n, n))
        .isEqualTo(
            filled(
                ElementType.FLOAT64,
                at ->
                    sum(
                        rows.length,
                        r ->
                            sum(rows[r], i -> value(seed, r, i, at[0]) * value(seed, r, i, at[1]))),
                n,
                n));
  }

  @Test
  void ranksThatGatherOtherWidthsAreCaught() {
    assertThatThrownBy(
            () ->
                LocalGroup.forEach(
                    2,
                    comm ->
                        AllGatherMatMul.on(comm)
                            .weight(floats(2 + comm.rank(), 1))
                            .prepare()
                            .run(floats(1, 2 + comm.rank()))))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("K = 2", "K = 3");
  }

  @Test
  void badArgumentsNameWhatWasFoundAndExpected() {
    LocalGroup.forEach(
        2,
        comm -> {
          var mirror = AllToAllAllGatherBatchMatMul.on(Mesh.of(comm, 1, 2));
          Routing routing = Routing.of(comm, new int[] {1, 2});
          Map<String, Runnable> calls = new LinkedHashMap<>();
          calls.put(
              "H = 3; shardType 0 expects a multiple of tp = 2",
              () -> mirror.weight(floats(1, 3, 2)).prepare());
          calls.put(
              "x has shape [1, 5, 4]; expected [E = 1, any, 2]",
              () -> mirror.weight(floats(1, 4, 2)).prepare().run(floats(1, 5, 4)));
          calls.put("weight is null", () -> MatMulAllReduce.on(comm).prepare());
          calls.put(
              "bias has shape [3]; expected [2]",
              () -> MatMulReduceScatter.on(comm).weight(floats(3, 2)).bias(floats(3)).prepare());
          calls.put(
              "so K = 2; expected 3",
              () -> AllGatherMatMul.on(comm).weight(floats(3, 2)).prepare().run(floats(3, 2)));
          calls.put("counts[1] is -1", () -> Routing.of(comm, new int[] {0, -1}));
          calls.put(
              "weight has 2 experts; expected 1",
              () ->
                  AllToAllVGroupedMatMul.on(comm)
                      .weight(floats(2, 1, 1))
                      .prepare()
                      .run(floats(3, 1), routing));
          calls.put(
              "x has 9 rows; expected",
              () ->
                  GroupedMatMulAllToAllV.on(comm)
                      .weight(floats(1, 1, 1))
                      .prepare()
                      .run(floats(9, 1), routing));
          calls.forEach(
              (message, call) ->
                  assertThatIllegalArgumentException()
                      .isThrownBy(call::run)
                      .withMessageContaining(message));
        });
  }
}
