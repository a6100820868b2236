package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.local.LocalGroup;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.BiFunction;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.ShrinkingMode;

/** Every call and algorithm over real sockets, against a plain loop over the ranks. */
class CollectivesPropertyTest {
  /**
   * Composes the maps {@code v -> a * v + b}, one in each row (a, b): associative, not commutative.
   */
  static final ReduceOp COMPOSE =
      ReduceOp.of(
          "compose",
          false,
          (leftInOut, right) -> {
            LongBuffer first = leftInOut.asLongBuffer();
            LongBuffer second = right.asLongBuffer();
            for (int i = 0; i < first.limit(); i += 2) {
              first.put(i + 1, second.get(i) * first.get(i + 1) + second.get(i + 1));
              first.put(i, second.get(i) * first.get(i));
            }
          });

  private static final ThreadLocal<Communicator> COMM = new ThreadLocal<>();

  /** Values are small, so that every type holds each partial result exactly. */
  record Case(int ranks, ElementType type, ReduceOp op, int rows, int seed) {
    int root() {
      return seed % ranks;
    }

    long[] values(int rank, int count) {
      Random random = new Random(seed * 1000L + rank);
      return LongStream.generate(
              () ->
                  op.equals(ReduceOp.PROD)
                      ? new long[] {1, -1, 2, 1}[random.nextInt(4)]
                      : random.nextInt(-9, 10))
          .limit(2L * count)
          .toArray();
    }

    /** Inside a gang, copies off the heap: on no rank, on all, on every other, or at random. */
    Tensor placed(Tensor values) {
      Communicator comm = COMM.get();
      boolean allocated =
          comm != null
              && switch (seed / 7 % 4) {
                case 0 -> false;
                case 1 -> true;
                case 2 -> comm.rank() % 2 == 0;
                default -> new Random(values.hashCode()).nextInt(3) > 0;
              };
      return allocated ? AllocatedTensors.copyOf(comm, values) : values;
    }

    Tensor zeros(int... shape) {
      return placed(Tensor.zeros(type, shape));
    }

    Tensor input(int rank, int count) {
      return placed(Tensor.of(values(rank, count), count, 2).to(type));
    }

    Tensor input(int rank) {
      return input(rank, rows);
    }

    Tensor reduced(int count) {
      long[] total = values(0, rows);
      for (int rank = 1; rank < count; rank++) {
        long[] next = values(rank, rows);
        for (int i = 0; i < total.length; i++) {
          total[i] =
              switch (op.name()) {
                case "SUM", "AVG" -> total[i] + next[i];
                case "PROD" -> total[i] * next[i];
                case "MIN" -> Math.min(total[i], next[i]);
                case "MAX" -> Math.max(total[i], next[i]);
                case "BAND" -> total[i] & next[i];
                case "BOR" -> total[i] | next[i];
                case "BXOR" -> total[i] ^ next[i];
                default -> i % 2 == 0 ? total[i] * next[i] : total[i] * next[i - 1] + next[i];
              };
        }
      }
      int divisor = op.equals(ReduceOp.AVG) ? count : 1;
      return type.isInteger()
          ? Tensor.of(Arrays.stream(total).map(v -> v / divisor).toArray(), rows, 2).to(type)
          : Tensor.of(
                  Arrays.stream(total).mapToDouble(v -> (double) v / divisor).toArray(), rows, 2)
              .to(type);
    }

    Tensor joined(IntFunction<Tensor> part) {
      long[] all =
          IntStream.range(0, ranks)
              .mapToObj(part)
              .flatMapToLong(t -> Arrays.stream(t.toLongArray()))
              .toArray();
      return placed(Tensor.of(all, all.length / 2, 2).to(type));
    }

    int[] unevenCounts() {
      int[] counts = new int[ranks];
      Random random = new Random(seed);
      IntStream.range(0, rows)
          .forEach(unused -> counts[Math.min(random.nextInt(ranks), random.nextInt(ranks))]++);
      return counts;
    }

    int[] evenCounts() {
      return IntStream.range(0, ranks)
          .map(rank -> rows / ranks + (rank < rows % ranks ? 1 : 0))
          .toArray();
    }

    Stream<Algorithm> serving(Algorithm... algorithms) {
      return Stream.concat(Stream.of(Algorithm.AUTO), Stream.of(algorithms))
          .filter(
              each ->
                  op.isCommutative() || (each != Algorithm.RING && each != Algorithm.CIRCULANT));
    }

    void run(LocalGroup.RankAction action) {
      LocalGroup.of(ranks)
          .option("internal.segmentBytes", "128")
          .option("internal.socketBufferBytes", "4096")
          .option("internal.encrypt", String.valueOf(seed % 8 == 7))
          .option("transport", seed % 3 != 0 ? "auto" : "tcp")
          .option("internal.hosts", String.valueOf(seed % 5))
          .option("reproducible", String.valueOf(seed % 2 == 0))
          .option("timeout", "30s")
          .forEach(
              comm -> {
                COMM.set(comm);
                action.accept(comm);
              });
    }
  }

  @Provide
  Arbitrary<Case> cases() {
    return Combinators.combine(
            Arbitraries.integers().between(1, 9),
            Arbitraries.of(ElementType.class),
            Arbitraries.of(
                ReduceOp.SUM,
                ReduceOp.PROD,
                ReduceOp.MIN,
                ReduceOp.MAX,
                ReduceOp.AVG,
                ReduceOp.BAND,
                ReduceOp.BOR,
                ReduceOp.BXOR,
                COMPOSE),
            Arbitraries.of(0, 1, 2, 5, 16, 67, 1201),
            Arbitraries.integers().between(0, 1 << 20))
        .as(
            (ranks, type, op, rows, seed) ->
                new Case(ranks, op.isCommutative() ? type : ElementType.INT64, op, rows, seed))
        .filter(each -> each.type().isInteger() || !each.op().name().startsWith("B"))
        .withoutEdgeCases();
  }

  private static Tensor block(Tensor whole, int[] counts, int rank) {
    int start = Arrays.stream(counts, 0, rank).sum();
    return whole.slice(start, start + counts[rank]);
  }

  @Property(seed = "1", shrinking = ShrinkingMode.OFF)
  void allReduceAndScan(@ForAll("cases") Case c) {
    Tensor expected = c.reduced(c.ranks());
    c.run(
        comm -> {
          c.serving(
                  Algorithm.ALL_GATHER,
                  Algorithm.RECURSIVE_DOUBLING,
                  Algorithm.RECURSIVE_HALVING,
                  Algorithm.CIRCULANT,
                  Algorithm.RING)
              .forEach(
                  algorithm -> {
                    Tensor data = c.input(comm.rank());
                    Tensor out = c.zeros(c.rows(), 2);
                    comm.using(algorithm).allReduceInto(data, c.op(), out);
                    assertThat(out).as("%s", algorithm).isEqualTo(expected);
                    assertThat(comm.using(algorithm).async().allReduce(data, c.op()).join())
                        .isSameAs(data)
                        .isEqualTo(expected);
                  });
          Tensor data = c.input(comm.rank());
          comm.scan(data, c.op());
          assertThat(data).isEqualTo(c.reduced(comm.rank() + 1));
        });
  }

  @Property(seed = "2", shrinking = ShrinkingMode.OFF)
  void reduceScatter(@ForAll("cases") Case c) {
    Tensor expected = c.reduced(c.ranks());
    c.run(
        comm ->
            c.serving(Algorithm.RECURSIVE_HALVING, Algorithm.RING, Algorithm.CIRCULANT)
                .map(comm::using)
                .forEach(
                    forced -> {
                      Tensor data = c.input(comm.rank());
                      assertThat(forced.reduceScatter(data, c.op()))
                          .isEqualTo(block(expected, c.evenCounts(), comm.rank()));
                      Tensor uneven = block(expected, c.unevenCounts(), comm.rank());
                      assertThat(
                              forced.async().reduceScatter(data, c.op(), c.unevenCounts()).join())
                          .isEqualTo(uneven);
                      assertThat(data).isEqualTo(c.input(comm.rank()));
                      Tensor own = block(data, c.unevenCounts(), comm.rank());
                      forced.reduceScatterInto(data, c.op(), c.unevenCounts(), own);
                      assertThat(own).isEqualTo(uneven);
                    }));
  }

  @Property(seed = "3", shrinking = ShrinkingMode.OFF)
  void allGather(@ForAll("cases") Case c) {
    int[] counts = c.unevenCounts();
    IntFunction<Tensor> uneven = rank -> c.input(rank, counts[rank]);
    c.run(
        comm -> {
          for (Algorithm algorithm :
              List.of(
                  Algorithm.AUTO, Algorithm.BRUCK, Algorithm.RECURSIVE_DOUBLING, Algorithm.RING)) {
            Communicator forced = comm.using(algorithm);
            assertThat(forced.allGather(c.input(comm.rank()))).isEqualTo(c.joined(c::input));
            assertThat(forced.allGatherV(uneven.apply(comm.rank())))
                .isEqualTo(IntStream.range(0, c.ranks()).mapToObj(uneven).toList());
            Tensor out = c.zeros(c.rows(), 2);
            forced.allGatherVInto(uneven.apply(comm.rank()), counts, out);
            assertThat(out).isEqualTo(c.joined(uneven));
          }
        });
  }

  @Property(seed = "4", shrinking = ShrinkingMode.OFF)
  void allToAll(@ForAll("cases") Case c) {
    int p = c.ranks();
    BiFunction<Integer, Integer, Tensor> part =
        (from, to) -> c.input(from * p + to, (3 * from + to) % 4 * c.rows() / 3);
    c.run(
        comm -> {
          int me = comm.rank();
          List<Tensor> leaving = IntStream.range(0, p).mapToObj(to -> part.apply(me, to)).toList();
          List<Tensor> arriving =
              IntStream.range(0, p).mapToObj(from -> part.apply(from, me)).toList();
          for (Algorithm algorithm : List.of(Algorithm.AUTO, Algorithm.PAIRWISE, Algorithm.BRUCK)) {
            Communicator forced = comm.using(algorithm);
            assertThat(forced.allToAll(c.joined(to -> c.input(me * p + to))))
                .isEqualTo(c.joined(from -> c.input(from * p + me)));
            assertThat(forced.allToAllV(leaving)).isEqualTo(arriving);
            Tensor out = c.zeros(c.joined(arriving::get).shape());
            forced.allToAllVInto(c.joined(leaving::get), rowsOf(leaving), out, rowsOf(arriving));
            assertThat(out).isEqualTo(c.joined(arriving::get));
          }
        });
  }

  private static int[] rowsOf(List<Tensor> parts) {
    return parts.stream().mapToInt(part -> part.shape()[0]).toArray();
  }

  @Property(seed = "5", shrinking = ShrinkingMode.OFF)
  void rootedCalls(@ForAll("cases") Case c) {
    int root = c.root();
    c.run(
        comm -> {
          int me = comm.rank();
          for (Algorithm algorithm :
              List.of(Algorithm.AUTO, Algorithm.TREE, Algorithm.SCATTER_ALL_GATHER)) {
            Tensor data = c.input(me);
            comm.using(algorithm).broadcast(data, root);
            assertThat(data).isEqualTo(c.input(root));
          }
          for (Algorithm algorithm :
              List.of(Algorithm.AUTO, Algorithm.TREE, Algorithm.RECURSIVE_HALVING)) {
            Tensor data = c.input(me);
            comm.using(algorithm).reduce(data, c.op(), root);
            assertThat(data).isEqualTo(me == root ? c.reduced(c.ranks()) : c.input(me));
          }
          for (Algorithm algorithm : List.of(Algorithm.AUTO, Algorithm.TREE, Algorithm.PAIRWISE)) {
            Communicator forced = comm.using(algorithm);
            assertThat(forced.gather(c.input(me), root))
                .isEqualTo(me == root ? c.joined(c::input) : c.input(me, 0));
            assertThat(forced.scatter(me == root ? c.input(me) : null, root))
                .isEqualTo(block(c.input(root), c.evenCounts(), me));
          }
        });
  }

  @Property(seed = "6", shrinking = ShrinkingMode.OFF)
  void topologies(@ForAll("cases") Case c) {
    int p = c.ranks();
    List<Topology> trees =
        c.op().isCommutative()
            ? List.of(
                Topology.star(p, c.root()),
                Topology.chain(p, c.root()),
                Topology.binomial(p, c.root()),
                Topology.kNomial(p, c.root(), 3),
                Topology.kAry(p, c.root(), 2),
                randomTree(p, c.seed()))
            : List.of(Topology.star(p, c.root()), Topology.chain(p, 0), Topology.kNomial(p, 0, 3));
    c.run(
        comm -> {
          for (Topology tree : trees) {
            Tensor data = c.input(comm.rank());
            comm.reduce(data, c.op(), tree);
            assertThat(data)
                .isEqualTo(comm.rank() == tree.root() ? c.reduced(p) : c.input(comm.rank()));
            comm.broadcast(data, tree);
            assertThat(data).isEqualTo(c.reduced(p));
          }
        });
  }

  private static Topology randomTree(int p, int seed) {
    Random random = new Random(seed);
    List<Integer> order = new ArrayList<>(IntStream.range(0, p).boxed().toList());
    Collections.shuffle(order, random);
    int[] successor = new int[p];
    int[] step = new int[p];
    for (int i = 0; i < p; i++) {
      successor[order.get(i)] = i == 0 ? -1 : order.get(random.nextInt(i));
      step[order.get(i)] = 3 * (p - i);
    }
    return Topology.of(successor, step);
  }

  @Property(seed = "7", shrinking = ShrinkingMode.OFF)
  void batchesInAnyOrder(@ForAll("cases") Case c) {
    int p = c.ranks();
    c.run(
        comm -> {
          List<Tensor> received =
              IntStream.range(0, p).mapToObj(unused -> c.zeros(c.rows(), 2)).toList();
          List<Transfer> batch = new ArrayList<>();
          for (int peer = 0; peer < p; peer++) {
            batch.add(Transfer.send(c.input(comm.rank() * p + peer), peer));
            batch.add(Transfer.receive(received.get(peer), peer));
          }
          Collections.shuffle(batch, new Random(c.seed() + comm.rank()));
          comm.batchSendRecv(batch);
          assertThat(received)
              .isEqualTo(
                  IntStream.range(0, p).mapToObj(from -> c.input(from * p + comm.rank())).toList());
        });
  }

  @Property(seed = "8", shrinking = ShrinkingMode.OFF)
  void sparseEqualsDense(@ForAll("cases") Case given) {
    Case c =
        new Case(
            given.ranks(),
            given.type(),
            given.op().isCommutative() ? given.op() : ReduceOp.SUM,
            given.rows(),
            given.seed());
    c.run(
        comm -> {
          long[] values = c.values(comm.rank(), c.rows());
          Random random = new Random(c.seed() - comm.rank());
          int[] indices =
              IntStream.range(0, values.length)
                  .filter(i -> random.nextInt(1 + c.seed() % 20) == 0)
                  .toArray();
          SparseTensor mine =
              SparseTensor.of(
                  values.length,
                  indices,
                  Tensor.of(Arrays.stream(indices).mapToLong(i -> values[i]).toArray())
                      .to(c.type()));
          Tensor dense = mine.toDense();
          comm.allReduce(dense, c.op());
          SparseTensor sparse = comm.allReduceSparse(mine, c.op());
          assertThat(sparse.toDense()).isEqualTo(dense);
          assertThat(Arrays.stream(sparse.values().toDoubleArray()).filter(v -> v == 0).count())
              .isZero();
        });
  }
}
