package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.local.LocalGroup;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Callbacks, and every way to wait for a future. */
@Timeout(value = 30, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
class FuturesTest {
  private interface Waiter {
    int await(CompletableFuture<Tensor> call) throws Exception;

    default int awaitUnchecked(CompletableFuture<Tensor> call) {
      try {
        return await(call);
      } catch (Exception e) {
        throw new CompletionException(e);
      }
    }
  }

  private static CompletableFuture<Tensor> sum(Communicator comm, int value) {
    return comm.async().allReduce(Tensor.of(new int[] {value}), ReduceOp.SUM);
  }

  private static int first(Tensor tensor) {
    return tensor.toIntArray()[0];
  }

  /**
   * Gives rank 0 a future that cannot complete until {@code attach} has run, so that its callbacks
   * run in the background. The sum is 2. Rank 1 only makes the call.
   */
  private static void withPendingSum(
      Communicator comm, Consumer<CompletableFuture<Tensor>> attach) {
    if (comm.rank() == 0) {
      attach.accept(sum(comm, 1));
      comm.send(Tensor.of(new int[1]), 1);
    } else {
      comm.receive(Tensor.of(new int[1]), 0);
      sum(comm, 1).join();
    }
  }

  static Stream<Named<Waiter>> waiters() {
    return Stream.of(
        Named.of("join", call -> first(call.join())),
        Named.of("timed get", call -> first(call.get(20, TimeUnit.SECONDS))),
        Named.of("derived join", call -> call.thenApply(FuturesTest::first).join()),
        Named.of("derived get", call -> call.thenApply(FuturesTest::first).get()),
        Named.of("derived async", call -> call.thenApplyAsync(FuturesTest::first).join()),
        Named.of(
            "allOf",
            call -> CompletableFuture.allOf(call).thenApply(x -> first(call.join())).get()),
        Named.of("anyOf", call -> first((Tensor) CompletableFuture.anyOf(call).join())),
        Named.of(
            "latch",
            call -> {
              CountDownLatch done = new CountDownLatch(1);
              var unused = call.thenRun(done::countDown);
              done.await();
              return first(call.join());
            }));
  }

  @ParameterizedTest
  @MethodSource("waiters")
  void aCallbackCanWaitForAnotherCall(Waiter waiter) {
    CompletableFuture<Integer> seen = new CompletableFuture<>();
    LocalGroup.forEach(
        2,
        comm -> {
          withPendingSum(
              comm,
              outer -> {
                var unused =
                    outer.thenRun(() -> seen.complete(waiter.awaitUnchecked(sum(comm, 10))));
              });
          if (comm.rank() == 1) {
            sum(comm, 20).join();
          }
          assertThat(seen.get()).isEqualTo(30);
        });
  }

  @ParameterizedTest
  @MethodSource("waiters")
  void aCallbackCanWaitForOtherCallbacksOfItsOwnCall(Waiter waiter) {
    CompletableFuture<Integer> seen = new CompletableFuture<>();
    LocalGroup.forEach(
        2,
        comm -> {
          withPendingSum(
              comm,
              call -> {
                CompletableFuture<Tensor> sibling = call.thenApply(same -> same);
                var unused = call.thenRun(() -> seen.complete(waiter.awaitUnchecked(sibling)));
              });
          assertThat(seen.get()).isEqualTo(2);
        });
  }

  static Stream<Named<Waiter>> someWaiters() {
    return waiters().filter(each -> List.of("join", "allOf", "latch").contains(each.getName()));
  }

  @ParameterizedTest
  @MethodSource("someWaiters")
  void aCallbackThatWaitsForItselfTimesOut(Waiter waiter) {
    CompletableFuture<CompletableFuture<Tensor>> own = new CompletableFuture<>();
    CompletableFuture<Void> released = new CompletableFuture<>();
    LocalGroup.RankAction cycle =
        comm -> {
          withPendingSum(
              comm,
              call ->
                  own.complete(
                      call.thenApply(
                          x -> Tensor.of(new int[] {waiter.awaitUnchecked(own.join())}))));
          try {
            CompletableFuture.allOf(own.join()).join();
          } finally {
            released.complete(null);
          }
        };
    assertThatThrownBy(() -> LocalGroup.of(2).option("timeout", "3s").forEach(cycle))
        .hasMessageContainingAll("rank 0 (", "timed out (timeout", "a future's callback");
    assertThat(released).isDone();
  }

  @Test
  void aJoinOfAFutureThatNothingCompletesTimesOut() {
    LocalGroup.RankAction stuck =
        comm -> sum(comm, 1).thenCompose(x -> new CompletableFuture<Void>()).join();
    assertThatThrownBy(() -> LocalGroup.of(1).option("timeout", "1s").forEach(stuck))
        .hasMessageContainingAll("timed out (timeout", "a future that nothing completes");
  }

  @Test
  void callbacksKeepTheirOrderWhileTheyMakeBlockingCalls() {
    CyclicBarrier attached = new CyclicBarrier(2);
    LocalGroup.forEach(
        2,
        comm -> {
          List<Long> sums = new CopyOnWriteArrayList<>();
          CompletableFuture<?>[] all = new CompletableFuture<?>[3];
          for (int i = 0; i < all.length; i++) {
            long value = i;
            all[i] =
                comm.async()
                    .receive(Tensor.of(new int[1]), 1 - comm.rank())
                    .thenRun(
                        () -> {
                          long late = System.nanoTime() + comm.rank() * 150_000_000L;
                          while (System.nanoTime() < late) {
                            Thread.onSpinWait();
                          }
                          sums.add(comm.sum(value));
                          sums.add(comm.max(value));
                        });
          }
          attached.await();
          for (int i = 0; i < all.length; i++) {
            comm.send(Tensor.of(new int[1]), 1 - comm.rank());
          }
          CompletableFuture.allOf(all).join();
          assertThat(sums).containsExactly(0L, 0L, 2L, 1L, 4L, 2L);
        });
  }

  @Test
  void theEndOfALaterCallFindsEarlierFuturesDone() {
    LocalGroup.forEach(
        2,
        comm -> {
          for (int i = 0; i < 500; i++) {
            CompletableFuture<Tensor> earlier = sum(comm, 1);
            if (i % 2 == 0) {
              sum(comm, 1).join();
            } else {
              comm.barrier();
            }
            assertThat(earlier).isDone();
          }
        });
  }

  @Test
  void aGangEndsOnlyAfterTheChainsThatWereLeftRunning() {
    List<CompletableFuture<Tensor>> chains =
        LocalGroup.run(
            2,
            comm -> {
              CompletableFuture<Tensor> chain = sum(comm, 1);
              for (int i = 0; i < 9; i++) {
                chain = chain.thenCompose(last -> sum(comm, first(last)));
              }
              return chain;
            });
    assertThat(chains)
        .allSatisfy(chain -> assertThat(chain).isCompletedWithValue(Tensor.of(new int[] {1024})));
  }

  @Test
  void aFailedGangFailsTheFuturesThatItLeaves() {
    List<CompletableFuture<?>> left = new CopyOnWriteArrayList<>();
    LocalGroup.RankAction leaves =
        comm -> {
          if (comm.rank() == 0) {
            IntStream.range(0, 3).forEach(i -> left.add(sum(comm, i).thenApply(x -> x)));
            throw new IllegalStateException("gone");
          }
        };
    assertThatThrownBy(() -> LocalGroup.forEach(2, leaves)).isInstanceOf(CollectiveException.class);
    assertThat(left)
        .hasSize(3)
        .allSatisfy(
            future ->
                assertThatThrownBy(() -> CompletableFuture.allOf(future).join())
                    .hasCauseInstanceOf(CollectiveException.class));
  }

  @Test
  void aReducerThatWaitsForACallIsRefused() {
    LocalGroup.RankAction nested =
        comm ->
            comm.allReduce(
                Tensor.of(new int[1]), ReduceOp.of("nested", true, (a, b) -> comm.barrier()));
    assertThatThrownBy(() -> LocalGroup.forEach(2, nested))
        .hasMessageContaining("A reducer or merger cannot wait for a call");
  }
}
