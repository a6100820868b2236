package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.local.LocalGroup;
import io.sparkcollectives.mc2.AllToAllAllGatherBatchMatMul.Output;
import io.sparkcollectives.mc2.internal.gramian.TiledGramian;
import io.sparkcollectives.mc2.internal.moe.TopKGate;
import io.sparkcollectives.mc2.internal.tiles.ExpertTeams;
import io.sparkcollectives.mc2.internal.tiles.Experts;
import io.sparkcollectives.mc2.internal.tiles.PackedRows;
import io.sparkcollectives.mc2.internal.tiles.RoutedMultiplier;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * Runs every operator on seeded operands of -1, 0 and 1, whose sums even bfloat16 holds. The shapes
 * are within the limits of Ascend's fused operators.
 */
final class EveryOperator {
  /** {@code exact} is false where an activation is rounded. */
  record Result(String operator, String engine, List<Tensor> outputs, boolean exact) {}

  private final Communicator comm;
  private final ElementType type;
  private final Random shared;
  private final Random own;
  private final List<Result> results = new ArrayList<>();

  private EveryOperator(Communicator comm, ElementType type, long seed) {
    this.comm = comm;
    this.type = type;
    this.shared = new Random(new SplittableRandom(seed).nextLong());
    this.own = new Random(new SplittableRandom(100 * seed + comm.rank()).nextLong());
  }

  /** Gives the engines that the device's ranks named, by operator. */
  static Map<String, String> compareWithCpu(LocalGroup group, ElementType type, long seed) {
    List<List<Result>> expected =
        group.option("device", "cpu").run(comm -> new EveryOperator(comm, type, seed).run());
    List<List<Result>> found = group.run(comm -> new EveryOperator(comm, type, seed).run());
    for (int rank = 0; rank < found.size(); rank++) {
      for (int i = 0; i < found.get(rank).size(); i++) {
        compare(found.get(rank).get(i), expected.get(rank).get(i));
      }
    }
    return found.get(0).stream().collect(Collectors.toMap(Result::operator, Result::engine));
  }

  private static void compare(Result found, Result expected) {
    String what = found.operator() + " by " + found.engine();
    if (found.exact()) {
      assertThat(found.outputs()).as(what).isEqualTo(expected.outputs());
      return;
    }
    double[] wanted = Tensors.join(ElementType.FLOAT64, expected.outputs()).toDoubleArray();
    double largest = DoubleStream.of(wanted).map(Math::abs).max().orElseThrow();
    assertThat(Tensors.join(ElementType.FLOAT64, found.outputs()).toDoubleArray())
        .as(what)
        .containsExactly(wanted, within(largest / 64));
  }

  private Tensor random(ElementType elements, int... shape) {
    return Cases.filled(elements, at -> own.nextInt(3) - 1, shape);
  }

  private Tensor operand(int... shape) {
    return random(type, shape);
  }

  private Tensor bias(int... shape) {
    return random(Cases.biasType(type), shape);
  }

  private int size() {
    return 1 + shared.nextInt(12);
  }

  private <O extends FusedOperator> void add(
      O operator, boolean exact, Function<O, List<Tensor>> run) {
    try (operator) {
      results.add(
          new Result(
              operator.getClass().getSimpleName(), operator.engine(), run.apply(operator), exact));
    }
  }

  private List<Result> run() {
    int k = 256 + size();
    int n = size();
    int rows = 3 * size();
    add(
        GroupedMatMulAllReduce.on(comm)
            .weights(List.of(operand(k, n), operand(3, 2), operand(5, 7)))
            .biases(List.of(bias(n), bias(2), bias(7)))
            .prepare(),
        true,
        op -> op.run(List.of(operand(rows, k), operand(0, 3), operand(2, 9, 5))));
    add(
        MatMulAllReduce.on(comm)
            .weight(operand(k, n))
            .bias(type == ElementType.BFLOAT16 ? null : bias(n))
            .prepare(),
        true,
        op -> List.of(op.run(operand(rows, k))));
    add(
        MatMulReduceScatter.on(comm).weight(operand(k, n)).prepare(),
        true,
        op -> List.of(op.run(operand(rows, k)), op.run(operand(1, k)), op.run(operand(0, k))));
    add(
        AllGatherMatMul.on(comm).weight(operand(k, n)).prepare(),
        true,
        op -> List.of(op.run(operand(own.nextInt(9), k))));
    int tp = comm.size() % 2 == 0 ? 2 : 1;
    onMesh(Mesh.of(comm, comm.size() / tp, tp));
    routed();
    mixture(tp);
    return results;
  }

  private void onMesh(Mesh mesh) {
    int shardType = shared.nextInt(2);
    int c = mesh.tp() * size();
    int h = mesh.tp() * size();
    int m = size();
    int[] shard = {
      2 * mesh.ep(), shardType == 0 ? c : c / mesh.tp(), shardType == 0 ? h / mesh.tp() : h
    };
    add(
        BatchMatMulReduceScatterAllToAll.on(mesh)
            .weight(operand(2, m, h))
            .bias(bias(2, shard[2]))
            .shardType(shardType)
            .prepare(),
        true,
        op -> List.of(op.run(operand(2, mesh.ep() * c, m))));
    Activation activation = Activation.values()[shared.nextInt(5)];
    add(
        AllToAllAllGatherBatchMatMul.on(mesh)
            .weight(operand(2, h, m))
            .bias(bias(2, m))
            .shardType(shardType)
            .activation(activation)
            .prepare(),
        activation == Activation.NONE,
        op -> op.run(operand(shard), List.of(Output.values())));
  }

  private void routed() {
    int[] counts = own.ints(2L * comm.size(), 0, 9).toArray();
    Routing routing = Routing.of(comm, counts);
    add(
        AllToAllVGroupedMatMul.on(comm).weight(operand(2, 5, 4)).bias(bias(2, 4)).prepare(),
        true,
        op -> List.of(op.run(operand(IntStream.of(counts).sum(), 5), routing)));
    add(
        GroupedMatMulAllToAllV.on(comm).weight(operand(2, 5, 4)).bias(bias(2, 4)).prepare(),
        true,
        op -> List.of(op.run(operand(IntStream.of(routing.expertRows()).sum(), 5), routing)));
  }

  /** What Mc2.moe and Mc2.gramian run on each rank. */
  private void mixture(int tp) {
    PackedRows tokens = new PackedRows(Device.accumulatorOf(type), 0);
    PackedRows y = new PackedRows(Device.accumulatorOf(type), 0);
    Tensor rows = operand(20, 11);
    for (int row = 0; row < 20; row++) {
      Span.of(rows.slice(row, row + 1)).copyTo(tokens.add(11));
      y.add(11);
    }
    int[] widths = {11, 11, 11, 11, 11};
    Sharding sharding = new Sharding(ExpertTeams.even(5, comm.size(), tp), widths, widths, false);
    try (Experts router = Experts.onRank(comm, ElementType.FLOAT32, true);
        Experts experts = Experts.onRank(comm, type, true);
        TiledGramian gramian = new TiledGramian(comm, type, 11)) {
      router.add(new Affine(random(ElementType.FLOAT32, 11, 5), null), false);
      IntStream.of(sharding.groupsOf(comm.rank()))
          .forEach(expert -> experts.addGated(operand(11, 12), operand(6, 11)));
      new RoutedMultiplier(comm, sharding, experts)
          .multiply(
              tokens, new TopKGate(router, Rank.of(comm), 2, true).route(tokens), y, parts -> {});
      results.add(new Result("moe", experts.engine(), List.of(y.all().asTensor()), false));
      int[] order = IntStream.range(0, comm.size()).toArray();
      gramian.add(Span.of(rows.slice(0, 7)), order);
      gramian.add(Span.of(rows.slice(7, 20)), order);
      results.add(
          new Result(
              "gramian",
              gramian.space.engine(),
              gramian.band().stream().map(Span::asTensor).toList(),
              true));
    }
  }
}
