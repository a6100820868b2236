package io.sparkcollectives;

import static io.sparkcollectives.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.local.LocalGroup;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A call sees what the calls before it wrote, even if they are still pending when it is made. */
@Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
@SuppressWarnings("FutureReturnValueIgnored") // check joins the futures that a Use gives.
class CallOrderTest {
  private static final int[] EACH_ONE = {1, 1};
  private static final int[] EACH_TWO = {2, 2};

  /** Gives rank 0's result, or a future of it. */
  private interface Use {
    Object on(Communicator comm, Tensor x);
  }

  private static Tensor ints(int... values) {
    return Tensor.of(values);
  }

  private static Arguments use(String name, Object expected, Use use) {
    return Arguments.of(name, expected, use);
  }

  private static Communicator plugged(Communicator comm) {
    return comm.using(
        (plain, data, op, counts) -> plain.reduceScatter(data.to(data.elementType()), op, counts),
        (plain, mine, counts) -> plain.allGather(mine.to(mine.elementType())));
  }

  private static Tensor after(Runnable call, Tensor result) {
    call.run();
    return result;
  }

  /** x is about to become [1, 2] on rank 0, and is [10, 20] on rank 1. */
  static Stream<Arguments> uses() {
    Tensor both = ints(1, 2, 10, 20);
    return Stream.of(
        use("allReduce", ints(11, 22), (c, x) -> c.async().allReduce(x, SUM)),
        use("blocking allReduce", ints(11, 22), (c, x) -> after(() -> c.allReduce(x, SUM), x)),
        use(
            "blocking allReduceInto",
            ints(11, 22),
            (c, x) -> {
              Tensor out = ints(0, 0);
              return after(() -> c.allReduceInto(x, SUM, out), out);
            }),
        use("reduceScatter", ints(11), (c, x) -> c.async().reduceScatter(x, SUM)),
        use("allGather", both, (c, x) -> c.async().allGather(x)),
        use("blocking allGather", both, (c, x) -> c.allGather(x)),
        use("allGatherV", List.of(ints(1, 2), ints(10, 20)), (c, x) -> c.async().allGatherV(x)),
        use(
            "blocking allGatherVInto",
            both,
            (c, x) -> {
              Tensor out = ints(0, 0, 0, 0);
              return after(() -> c.allGatherVInto(x, EACH_TWO, out), out);
            }),
        use("allToAll", ints(1, 10), (c, x) -> c.async().allToAll(x)),
        use("allToAll into x", ints(7, 7), (c, x) -> c.async().allToAllInto(ints(7, 8), x)),
        use("allGather into x", ints(7, 7), (c, x) -> c.async().allGatherInto(ints(7), x)),
        use(
            "allToAllV",
            List.of(ints(1, 2), ints(10, 20)),
            (c, x) -> c.async().allToAllV(List.of(x, x))),
        use(
            "allToAllVInto",
            ints(1, 10),
            (c, x) -> c.async().allToAllVInto(x, EACH_ONE, ints(0, 0), EACH_ONE)),
        use("broadcast", ints(10, 20), (c, x) -> c.async().broadcast(x, 1)),
        use("reduce", ints(11, 22), (c, x) -> c.async().reduce(x, SUM, 0)),
        use("gather", both, (c, x) -> c.async().gather(x, 0)),
        use("scatter", ints(1), (c, x) -> c.async().scatter(x, 0)),
        use(
            "scan",
            ints(1, 2),
            (c, x) -> c.async().scan(x, SUM).thenApply(y -> y.to(ElementType.INT32))),
        use(
            "sparse",
            ints(11, 22),
            (c, x) -> c.allReduceSparse(SparseTensor.of(2, new int[] {0, 1}, x), SUM).toDense()),
        use("broadcastObject", ints(1, 2), (c, x) -> c.broadcastObject(x, 0)),
        use("gatherObjects", List.of(ints(1, 2), ints(10, 20)), (c, x) -> c.gatherObjects(x, 0)),
        use("allGatherObjects", List.of(ints(1, 2), ints(10, 20)), (c, x) -> c.allGatherObjects(x)),
        use("allReduceObject", ints(1, 2), (c, x) -> c.allReduceObject(x, (low, high) -> low)),
        use(
            "plugged allReduce",
            ints(11, 22),
            (c, x) -> after(() -> plugged(c).allReduce(x, SUM), x)),
        use("plugged allGather", both, (c, x) -> plugged(c).allGather(x)),
        use(
            "swap and back",
            ints(1, 2),
            (c, x) -> {
              List<Transfer> swap =
                  List.of(Transfer.receive(x, 1 - c.rank()), Transfer.send(x, 1 - c.rank()));
              var unused = c.async().batchSendRecv(swap);
              return c.async().batchSendRecv(swap).thenApply(nothing -> x);
            }));
  }

  private static void check(Communicator comm, Tensor x, Use use, Object expected) {
    Object result = use.on(comm, x);
    Object value = result instanceof CompletableFuture<?> future ? future.join() : result;
    if (comm.rank() == 0) {
      assertThat(value).isEqualTo(expected);
    }
  }

  /** Rank 1 comes late, so that rank 0 makes its second call while the first is pending. */
  private static Tensor start(Communicator comm) throws InterruptedException {
    comm.barrier();
    Thread.sleep(50L * comm.rank());
    return comm.rank() == 0 ? ints(-1, -1) : ints(10, 20);
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("uses")
  void afterACollective(String name, Object expected, Use use) {
    LocalGroup.forEach(
        2,
        comm -> {
          Tensor x = start(comm);
          var unused = comm.async().broadcast(comm.rank() == 0 ? x : ints(1, 2), 1);
          check(comm, x, use, expected);
        });
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("uses")
  void afterAReceive(String name, Object expected, Use use) {
    LocalGroup.forEach(
        2,
        comm -> {
          Communicator other = comm.split(0, 0);
          Tensor x = start(comm);
          var unused =
              comm.rank() == 0 ? other.async().receive(x, 1) : other.async().send(ints(1, 2), 0);
          check(comm, x, use, expected);
        });
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2, 3})
  void reduceScatterAndAtOnceAllGather(int ranks) {
    LocalGroup.forEach(
        ranks,
        comm -> {
          int[] gradient = new int[ranks * 1000];
          Arrays.fill(gradient, 1);
          Tensor shard = Tensor.zeros(ElementType.INT32, 1000);
          for (int i = 0; i < 5; i++) {
            var unused = comm.async().reduceScatterInto(Tensor.of(gradient), SUM, shard);
            unused = comm.async().allGatherInto(shard, Tensor.of(gradient));
          }
          comm.barrier();
          assertThat(gradient).containsOnly((int) Math.pow(ranks, 5));
        });
  }

  @Test
  void aWriteWaitsForAnEarlierSendButAReadDoesNot() {
    LocalGroup.forEach(
        2,
        comm -> {
          int[] large = new int[1 << 23];
          if (comm.rank() == 0) {
            Arrays.fill(large, 5);
            var unused = comm.async().send(Tensor.of(large), 1);
            comm.broadcast(Tensor.of(large).slice(0, 1), 0);
            comm.broadcast(Tensor.of(large).slice(large.length - 1, large.length), 1);
            assertThat(large[large.length - 1]).isEqualTo(9);
          } else {
            comm.broadcast(ints(0), 0);
            comm.broadcast(ints(9), 1);
            Thread.sleep(100);
            comm.receive(Tensor.of(large), 0);
            assertThat(large[large.length - 1]).isEqualTo(5);
          }
        });
  }
}
