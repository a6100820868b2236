package io.sparkcollectives;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.sparkcollectives.local.LocalGroup;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class CommunicatorTest {
  @Test
  void ringSample() {
    List<Tensor> received =
        LocalGroup.run(
            8,
            comm -> {
              int[] mine = new int[8];
              Arrays.fill(mine, comm.rank());
              Tensor from = Tensor.zeros(ElementType.INT32, 8);
              comm.batchSendRecv(
                  List.of(
                      Transfer.send(Tensor.of(mine), (comm.rank() + 1) % 8),
                      Transfer.receive(from, (comm.rank() + 7) % 8)));
              return from;
            });
    assertThat(received.get(0).toIntArray()).containsOnly(7);
    assertThat(received.get(5).toIntArray()).containsOnly(4);
  }

  @Test
  void everyRankAndEveryRunGetTheSameBits() {
    LocalGroup.RankFunction<Tensor> sum =
        comm -> {
          Tensor data =
              Tensor.of(new Random(comm.rank()).doubles(50_000).toArray()).to(ElementType.FLOAT32);
          comm.allReduce(data, ReduceOp.SUM);
          return data;
        };
    List<Tensor> results = new ArrayList<>(LocalGroup.run(7, sum));
    results.addAll(
        LocalGroup.of(7)
            .option("transport", "tcp")
            .option("internal.segmentBytes", "1000")
            .run(sum));
    assertThat(results).containsOnly(results.get(0));
  }

  @Test
  void scalars() {
    LocalGroup.forEach(
        4,
        comm -> {
          assertThat(comm.sum(comm.rank() + 0.5)).isEqualTo(8.0);
          assertThat(comm.sum((1L << 60) + comm.rank())).isEqualTo((1L << 62) + 6);
          assertThat(comm.min(comm.rank() - 1.5)).isEqualTo(-1.5);
          assertThat(comm.max((long) comm.rank())).isEqualTo(3);
          assertThat(comm.mean(comm.rank())).isEqualTo(1.5);

          assertThat(comm.max(comm.rank() == 2 ? Double.NaN : 1)).isNaN();
        });
  }

  @Test
  void splitOrdersByKeyAndItsGroupsDoNotBlockEachOther() {
    LocalGroup.forEach(
        6,
        comm -> {
          Communicator half = comm.split(comm.rank() % 2, -comm.rank());
          assertThat(half.allGather(Tensor.of(new int[] {comm.rank()})).toIntArray())
              .containsExactly(comm.rank() % 2 == 0 ? new int[] {4, 2, 0} : new int[] {5, 3, 1});
          Tensor large = Tensor.of(IntStream.range(0, 1 << 20).toArray());
          CompletableFuture<Tensor> pending =
              half.rank() == 0 ? half.async().allReduce(large, ReduceOp.SUM) : null;
          comm.barrier();
          (pending == null ? half.async().allReduce(large, ReduceOp.SUM) : pending).join();
          assertThat(large.asIntBuffer().get(1000)).isEqualTo(3000);
        });
  }

  @Test
  void futuresCompleteWithoutBeingJoined() {
    LocalGroup.forEach(
        3,
        comm -> {
          BlockingQueue<Integer> sums = new LinkedBlockingQueue<>();
          for (int i = 0; i < 20; i++) {
            var unused =
                comm.async()
                    .allReduce(Tensor.of(new int[] {i}), ReduceOp.SUM)
                    .thenAccept(sum -> sums.add(sum.toIntArray()[0]));
          }
          Set<Integer> all = new TreeSet<>();
          while (all.size() < 20) {
            all.add(requireNonNull(sums.poll(20, TimeUnit.SECONDS)));
          }
          assertThat(all)
              .containsExactlyElementsOf(IntStream.range(0, 20).mapToObj(i -> 3 * i).toList());
        });
  }

  private static Tensor ints(int... values) {
    return Tensor.of(values);
  }

  @Test
  void nonBlockingCallsCanAllBeUnderWayAtOnce() {
    LocalGroup.forEach(
        2,
        comm -> {
          int r = comm.rank();
          AsyncCommunicator async = comm.async();
          Tensor received = ints(0);
          Map<CompletableFuture<?>, Object> expected = new LinkedHashMap<>();
          expected.put(async.allGather(ints(r)), ints(0, 1));
          expected.put(async.allGatherInto(ints(r + 5), ints(0, 0)), ints(5, 6));
          expected.put(
              async.allGatherV(r == 0 ? ints(1) : ints(2, 3)), List.of(ints(1), ints(2, 3)));
          expected.put(async.allToAll(ints(10 * r, 10 * r + 1)), ints(r, 10 + r));
          expected.put(
              async.allToAllV(List.of(ints(r), ints(r + 2))),
              List.of(ints(2 * r), ints(2 * r + 1)));
          expected.put(
              async.allToAllVInto(
                  ints(r), new int[] {0, 1}, r == 0 ? ints() : ints(9, 9), new int[] {r, r}),
              r == 0 ? ints() : ints(0, 1));
          expected.put(async.broadcast(ints(r), 1), ints(1));
          expected.put(async.broadcast(ints(r), Topology.chain(2, 0)), ints(0));
          expected.put(async.reduce(ints(r + 1), ReduceOp.SUM, 0), ints(r == 0 ? 3 : 2));
          expected.put(
              async.reduce(ints(r + 1), ReduceOp.SUM, Topology.star(2, 1)), ints(r == 0 ? 1 : 3));
          expected.put(async.gather(ints(r), 1), r == 1 ? ints(0, 1) : ints());
          expected.put(async.scatter(ints(7, 8), 0), ints(7 + r));
          expected.put(async.scan(ints(r + 1), ReduceOp.SUM), ints(r == 0 ? 1 : 3));
          expected.put(async.barrier(), null);
          expected.put(async.receive(received, 1 - r), null);
          expected.put(async.send(ints(r + 4), 1 - r), null);
          expected.forEach((future, value) -> assertThat((Object) future.join()).isEqualTo(value));
          assertThat(received).isEqualTo(ints(5 - r));
        });
  }

  @Test
  void gatherAndScatterWriteIntoTheCallersTensor() {
    LocalGroup.forEach(
        3,
        comm -> {
          Tensor all = comm.rank() == 1 ? ints(0, 0, 0) : null;
          Tensor back = ints(0);
          comm.gatherInto(ints(comm.rank() + 4), 1, all);
          comm.scatterInto(all, 1, back);
          assertThat(all).isEqualTo(comm.rank() == 1 ? ints(4, 5, 6) : null);
          assertThat(back).isEqualTo(ints(comm.rank() + 4));
        });
  }

  @Test
  void noRankLeavesABarrierBeforeAllHaveCome() {
    AtomicInteger arrived = new AtomicInteger();
    LocalGroup.forEach(
        5,
        comm -> {
          Thread.sleep(40L * comm.rank());
          arrived.incrementAndGet();
          comm.barrier();
          assertThat(arrived).hasValue(5);
        });
  }

  @Test
  void allReduceIsBuiltFromPluggedInFunctions() {
    LocalGroup.forEach(
        3,
        comm -> {
          List<String> calls = new ArrayList<>();
          Communicator plugged =
              comm.using(
                  (plain, data, op, counts) -> {
                    calls.add("reduceScatter " + Arrays.toString(counts));
                    return plain.reduceScatter(data, op, counts);
                  },
                  (plain, mine, counts) -> {
                    calls.add("allGather");
                    Tensor all = Tensor.zeros(mine.elementType(), Arrays.stream(counts).sum());
                    plain.allGatherVInto(mine, counts, all);
                    return all;
                  });
          int[] data = {1, 2, 3, comm.rank()};
          plugged.allReduce(Tensor.of(data), ReduceOp.SUM);
          assertThat(data).containsExactly(3, 6, 9, 3);
          assertThat(calls).containsExactly("reduceScatter [2, 1, 1]", "allGather");
        });
  }

  @Test
  void sparseMovesOnlyNonZerosAndNeverMuchMoreThanDense() {
    int length = 1 << 20;
    LocalGroup.forEach(
        4,
        comm -> {
          SparseTensor few =
              comm.allReduceSparse(
                  SparseTensor.of(
                      length, new int[] {comm.rank(), 999_999}, Tensor.of(new float[] {1, 2})),
                  ReduceOp.SUM);
          assertThat(few.indices()).containsExactly(0, 1, 2, 3, 999_999);
          assertThat(few.values().toFloatArray()).containsExactly(1, 1, 1, 1, 8);
          assertThat(comm.metrics().bytesSent()).isLessThan(4000);
          float[] ones = new float[length];
          Arrays.fill(ones, 1);
          SparseTensor full =
              comm.allReduceSparse(
                  SparseTensor.of(length, IntStream.range(0, length).toArray(), Tensor.of(ones)),
                  ReduceOp.SUM);
          assertThat(full.values().toFloatArray()).hasSize(length).containsOnly(4);
          assertThat(comm.metrics().bytesSent()).isLessThan(6L * length + 8000);
        });
  }

  @Test
  void tensorsAboveTwoGibibytes() {
    int length = (1 << 28) + 5;
    LocalGroup.forEach(
        2,
        comm -> {
          long[] data = new long[length];
          Arrays.setAll(data, i -> (long) i * (comm.rank() + 1));
          comm.allReduce(Tensor.of(data), ReduceOp.SUM);
          assertThat(IntStream.range(0, length).filter(i -> data[i] != 3L * i).count()).isZero();
          Arrays.setAll(data, i -> i + comm.rank());
          comm.broadcast(Tensor.of(data), 1);
          assertThat(IntStream.range(0, length).filter(i -> data[i] != i + 1).count()).isZero();
        });
  }

  @Test
  void sixtyFourRanks() {
    assertThat(LocalGroup.run(64, comm -> comm.sum((long) comm.rank())))
        .hasSize(64)
        .containsOnly(2016L);
  }

  @Test
  void badArgumentsAreRefusedBeforeAnythingIsSent() {
    LocalGroup.forEach(
        2,
        comm -> {
          Tensor three = Tensor.zeros(ElementType.FLOAT32, 3);
          Map<String, Runnable> calls = new LinkedHashMap<>();
          calls.put(
              "These serve: AUTO, ALL_GATHER, RECURSIVE_DOUBLING, CIRCULANT, RECURSIVE_HALVING, RING",
              () -> comm.using(Algorithm.BRUCK).allReduce(three, ReduceOp.SUM));
          calls.put(
              "not commutative. These serve: AUTO, RECURSIVE_HALVING",
              () ->
                  comm.using(Algorithm.CIRCULANT)
                      .reduceScatter(three, CollectivesPropertyTest.COMPOSE));
          calls.put("BXOR needs integers", () -> comm.allReduce(three, ReduceOp.BXOR));
          calls.put("root is 2; expected a rank from 0 to 1", () -> comm.broadcast(three, 2));
          calls.put(
              "counts is [1, 1]", () -> comm.reduceScatter(three, ReduceOp.SUM, new int[] {1, 1}));
          calls.put("needs a multiple of 2", () -> comm.allToAll(three));
          calls.put("expected 6 FLOAT32 values", () -> comm.allGatherInto(three, three));
          calls.put("The topology has 3 ranks", () -> comm.broadcast(three, Topology.star(3, 0)));
          calls.put("data is null", () -> comm.allReduce(null, ReduceOp.SUM));
          calls.forEach(
              (message, call) ->
                  assertThatIllegalArgumentException()
                      .isThrownBy(call::run)
                      .withMessageContaining(message));
          assertThat(comm.metrics().calls()).isZero();
          assertThat(comm.sum(1L)).isEqualTo(2);
        });
  }

  @Test
  void badSettingsListTheValidOnes() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> LocalGroup.of(1).option("timout", "1s"))
        .withMessageContainingAll("'timout'", "startTimeout, timeout");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> LocalGroup.of(1).option("transport", "udp"))
        .withMessageContainingAll("'udp'", "auto, tcp");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> LocalGroup.of(1).option("timeout", "soon"))
        .withMessageContaining("5min");
  }

  @Test
  void badTopologiesNameTheRanks() {
    Map<String, int[][]> bad =
        Map.of(
            "no root", new int[][] {{1, 0}, {0, 1}},
            "several roots, ranks [0, 2]", new int[][] {{-1, 0, -1}, {0, 0, 0}},
            "Ranks [1, 2] form a cycle", new int[][] {{-1, 2, 1}, {0, 0, 1}},
            "successor of rank 1 is 5", new int[][] {{-1, 5}, {0, 0}},
            "rank 2 sends at step 3 to rank 1", new int[][] {{-1, 0, 1}, {0, 3, 3}});
    bad.forEach(
        (message, tree) ->
            assertThatIllegalArgumentException()
                .isThrownBy(() -> Topology.of(tree[0], tree[1]))
                .withMessageContaining(message));
  }
}
