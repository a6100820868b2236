package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.sparkcollectives.local.LocalGroup;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The default timeout is 30 minutes, so whatever ends here was noticed and did not time out. */
@Timeout(60)
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class FailureTest {
  LocalGroup group(int ranks) {
    return LocalGroup.of(ranks);
  }

  Tensor floats(Communicator comm, int count) {
    return Tensor.zeros(ElementType.FLOAT32, count);
  }

  private static Arguments pair(
      LocalGroup.RankAction most, LocalGroup.RankAction rankTwo, String... shown) {
    return Arguments.of(Named.of(String.join(" / ", shown), most), rankTwo, shown);
  }

  Stream<Arguments> disagreements() {
    LocalGroup.RankAction sum = comm -> comm.allReduce(floats(comm, 8), ReduceOp.SUM);
    return Stream.of(
        pair(
            sum,
            comm -> comm.reduceScatter(floats(comm, 8), ReduceOp.SUM),
            "allReduce #1",
            "reduceScatter #1"),
        pair(
            sum,
            comm -> comm.allReduce(Tensor.of(new int[8]), ReduceOp.SUM),
            "8 FLOAT32",
            "8 INT32"),
        pair(sum, comm -> comm.allReduce(floats(comm, 8), ReduceOp.MAX), "SUM", "MAX"),
        pair(
            sum,
            comm -> comm.allReduce(floats(comm, 1 << 20), ReduceOp.SUM),
            "8 FLOAT32",
            "1048576 FLOAT32"),
        pair(sum, comm -> {}, "returned after 0", "allReduce #1"),
        pair(
            comm -> comm.broadcast(floats(comm, 8), 0),
            comm -> comm.broadcast(floats(comm, 8), 2),
            "root 0",
            "root 2"),
        pair(
            comm -> comm.reduce(floats(comm, 8), ReduceOp.SUM, 2),
            comm -> comm.reduce(floats(comm, 8), ReduceOp.SUM, 0),
            "root 0",
            "root 2"),
        pair(
            comm -> {},
            comm -> comm.send(floats(comm, 1), 0),
            "returned after 0 receives",
            "send #1"),
        pair(
            comm -> comm.receive(floats(comm, 1), 2),
            comm -> comm.receive(floats(comm, 1), 0),
            "wait for each other",
            "receive #1 from rank 2"),
        pair(sum, comm -> comm.receive(floats(comm, 1), 0), "wait for each other", "allReduce #1"));
  }

  @ParameterizedTest
  @MethodSource("disagreements")
  void aDisagreementFailsAllRanksAndShowsBothSides(
      LocalGroup.RankAction most, LocalGroup.RankAction rankTwo, String[] shown) {
    assertThatThrownBy(
            () -> group(4).forEach(comm -> (comm.rank() == 2 ? rankTwo : most).accept(comm)))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContaining("rank 2 (")
        .hasMessageContainingAll(shown);
  }

  @Test
  void theThrownExceptionIsTheCauseOnEveryRank() {
    IOException thrown = new IOException("disk on fire");
    List<String> seen = new CopyOnWriteArrayList<>();
    CountDownLatch pastTheBarrier = new CountDownLatch(3);
    assertThatThrownBy(
            () ->
                group(3)
                    .forEach(
                        comm -> {
                          comm.barrier();
                          pastTheBarrier.countDown();
                          if (comm.rank() == 1) {
                            pastTheBarrier.await(); // Or a slow rank fails in the barrier.
                            throw thrown;
                          }
                          seen.add(
                              catchThrowable(
                                      () -> comm.allReduce(floats(comm, 1 << 16), ReduceOp.SUM))
                                  .getMessage());
                        }))
        .hasMessageContainingAll("rank 1 (", "disk on fire")
        .cause()
        .isSameAs(thrown);
    assertThat(seen).hasSize(2).allMatch(message -> message.contains("disk on fire"));
  }

  @Test
  void aReducersExceptionFailsTheGang() {
    ReduceOp broken =
        ReduceOp.of(
            "broken",
            true,
            (left, right) -> {
              throw new IOException("no sum today");
            });
    assertThatThrownBy(
            () -> group(2).forEach(comm -> comm.async().allReduce(floats(comm, 4), broken).join()))
        .hasMessageContaining("no sum today");
  }

  @Test
  void aTimeoutListsEachRanksLastCalls() {
    LocalGroup.RankAction oneSleeps =
        comm -> {
          comm.barrier();
          if (comm.rank() == 1) {
            Thread.sleep(50_000);
          }
          comm.allReduce(floats(comm, 8), ReduceOp.SUM);
        };
    assertThatThrownBy(() -> group(2).option("timeout", "1500ms").forEach(oneSleeps))
        .hasMessageContainingAll(
            "timeout = 1500ms", "waiting for rank 1", "barrier #1; allReduce #2")
        .hasMessageMatching("(?s).*rank 1 \\(\\S+\\): barrier #1");
  }

  @Test
  void aRankThatComputesForLongIsNotLost() {
    LocalGroup.RankFunction<Long> slow =
        comm -> {
          comm.barrier();
          Thread.sleep(comm.rank() * 4000L);
          comm.allReduce(floats(comm, 1 << 23), ReduceOp.SUM);
          return comm.sum(1L);
        };
    assertThat(group(2).option("heartbeatTimeout", "1500ms").run(slow)).containsOnly(2L);
  }

  @Test
  void aCommunicatorEndsWithItsFunction() {
    Communicator leaked = group(1).run(comm -> comm).get(0);
    assertThatThrownBy(leaked::barrier)
        .isInstanceOf(CollectiveException.class)
        .hasMessageContaining("has ended");
  }

  @Test
  void takenPortsAreNamed() throws IOException {
    try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      String port = String.valueOf(taken.getLocalPort());
      assertThatThrownBy(() -> group(2).option("ports", port).forEach(Communicator::barrier))
          .isInstanceOf(CollectiveException.class)
          .hasMessageContainingAll("cannot listen", port, "'ports'");
    }
  }
}
