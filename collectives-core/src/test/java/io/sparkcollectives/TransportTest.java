package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.internal.transport.SharedLink;
import io.sparkcollectives.local.LocalGroup;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TransportTest {
  /** Counts the links' mappings by size, because other tests leave allocated tensors mapped. */
  private static long sharedMappings() throws IOException {
    int link = SharedLink.memoryFor(256 << 10, Runtime.getRuntime().availableProcessors() < 2);
    return AllocatedTensors.mappedBytes()
        .filter(bytes -> link <= bytes && bytes < link + 65536)
        .count();
  }

  @ParameterizedTest
  @CsvSource({
    "transport,auto,2",
    "internal.encrypt,true,2",
    "transport,tcp,0",
    "internal.hosts,2,0",
    "internal.sharedFolder,/no/such/folder,0",
    "internal.sharedFolder,/proc,0"
  })
  @org.junit.jupiter.api.condition.EnabledOnOs(org.junit.jupiter.api.condition.OS.LINUX)
  void sharedMemoryIsUsedWhereItCanBeAndHasNoName(String setting, String value, int mappings)
      throws IOException {
    LocalGroup.of(2)
        .option(setting, value)
        .forEach(
            comm -> {
              assertThat(comm.sum(1L)).isEqualTo(2);
              assertThat(sharedMappings()).isEqualTo(mappings);
              assertThat(new File("/dev/shm").list())
                  .noneMatch(name -> name.startsWith("spark-collectives"));
            });
    assertThat(sharedMappings()).isZero();
  }

  /** Sizes that end anywhere in the ring, a slow reader and a slow writer, and many small sends. */
  @Test
  void theRingKeepsEveryByte() {
    LocalGroup.forEach(
        2,
        comm -> {
          Random sizes = new Random(1);
          for (int i = 0; i < 3000; i++) {
            int[] expected = new Random(i).ints(sizes.nextInt(1 << sizes.nextInt(18))).toArray();
            int[] data = comm.rank() == 0 ? expected : new int[expected.length];
            Thread.sleep(i % 200 == 100 * comm.rank() ? 5 : 0);
            comm.broadcast(Tensor.of(data), 0);
            assertThat(Arrays.mismatch(data, expected)).isEqualTo(-1);
          }
          IntStream.range(0, 500)
              .forEach(i -> comm.send(Tensor.of(new int[] {i}), 1 - comm.rank()));
          for (int i = 0; i < 500; i++) {
            int[] received = new int[1];
            comm.receive(Tensor.of(received), 1 - comm.rank());
            assertThat(received).containsExactly(i);
          }
        });
  }

  /** Measures the least of all calls, because the JDK's selector allocates when a rank sleeps. */
  @ParameterizedTest
  @CsvSource({"auto,2,2", "auto,5,2", "auto,3,1000000", "tcp,2,2", "tcp,2,1000000"})
  void aWarmAllReduceAllocatesNothing(String transport, int ranks, int length) {
    var threads = (com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean();
    List<Long> least =
        LocalGroup.of(ranks)
            .option("transport", transport)
            .run(
                comm -> {
                  Tensor[] tensors = {
                    Tensor.zeros(ElementType.FLOAT32, length),
                    Tensor.zeros(ElementType.FLOAT32, length + 7).slice(7, length + 7)
                  };
                  long[] allocated = new long[length > 1000 ? 600 : 10_000];
                  for (int i = 0; i < allocated.length; i++) {
                    long before = threads.getCurrentThreadAllocatedBytes();
                    comm.allReduce(tensors[i % 2], ReduceOp.SUM);
                    allocated[i] = threads.getCurrentThreadAllocatedBytes() - before;
                  }
                  Arrays.sort(allocated);
                  return allocated[0];
                });
    assertThat(least).containsOnly(0L);
  }

  @Test
  void aRepeatedAllReduceFollowsEachTensor() {
    LocalGroup.forEach(
        3,
        comm -> {
          for (int i = 0; i < 300; i++) {
            int length = 1 + i % 70 * 1000;
            int start = i;
            double[] data =
                IntStream.range(0, start + length + 1).mapToDouble(j -> j + comm.rank()).toArray();
            comm.allReduce(
                Tensor.of(data).slice(start, start + length),
                i % 140 < 70 ? ReduceOp.AVG : ReduceOp.MAX);
            int added = i % 140 < 70 ? 1 : 2;
            assertThat(data)
                .isEqualTo(
                    IntStream.range(0, data.length)
                        .mapToDouble(
                            j -> j + (j < start || j == start + length ? comm.rank() : added))
                        .toArray());
          }
        });
  }

  /** Rank 3 calls only once the others have all that they send each other. */
  @ParameterizedTest
  @ValueSource(strings = {"auto", "tcp"})
  @Timeout(60)
  void aLateRankHoldsUpNoOtherPairOfAllToAllV(String transport) {
    CountDownLatch exchanged = new CountDownLatch(3);
    int rows = 1 << 20;
    int[] counts = {rows, rows, rows, rows};
    LocalGroup.of(4)
        .option("transport", transport)
        .forEach(
            comm -> {
              int me = comm.rank();
              int[] mine = new int[4 * rows];
              int[] arrived = new int[4 * rows];
              Arrays.fill(mine, me + 1);
              if (me == 3) {
                assertThat(exchanged.await(20, TimeUnit.SECONDS)).isTrue();
              }
              CompletableFuture<?> call =
                  comm.async().allToAllVInto(Tensor.of(mine), counts, Tensor.of(arrived), counts);
              for (int from = 0; from < 3 && me != 3; from++) {
                while (from != me && arrived[(from + 1) * rows - 1] == 0 && !call.isDone()) {
                  Thread.sleep(1);
                }
              }
              exchanged.countDown();
              call.join();
              int[] expected = IntStream.range(0, 4 * rows).map(i -> i / rows + 1).toArray();
              assertThat(Arrays.mismatch(arrived, expected)).isEqualTo(-1);
            });
  }

  /** After calls that are joined at once, the next does not wake the progress thread. */
  @Test
  @Timeout(60)
  void aCallThatNobodyJoinsStillEnds() {
    LocalGroup.forEach(
        2,
        comm -> {
          for (int round = 0; round < 100; round++) {
            for (int i = 0; i < 100; i++) {
              comm.async().barrier().join();
            }
            Thread.sleep(round % 4);
            CompletableFuture<Tensor> sum =
                comm.async().allReduce(Tensor.of(new int[] {round}), ReduceOp.SUM);
            assertThat(sum.copy().get(10, TimeUnit.SECONDS).toIntArray())
                .containsExactly(2 * round);
          }
        });
  }

  @Test
  void floatSumsFollowTheHostsOnlyIfAllowed() {
    LocalGroup.RankFunction<Tensor> sum =
        comm -> {
          Tensor data = Tensor.of(new Random(comm.rank()).doubles(1000).toArray());
          comm.allReduce(data, ReduceOp.SUM);
          return data;
        };
    Tensor onOneHost = LocalGroup.run(6, sum).get(0);
    LocalGroup onTwo = LocalGroup.of(6).option("internal.hosts", "2");
    assertThat(onTwo.run(sum)).containsOnly(onOneHost);
    List<Tensor> byHost = onTwo.option("reproducible", "false").run(sum);
    assertThat(byHost).containsOnly(byHost.get(0)).doesNotContain(onOneHost);
    assertThat(byHost.get(0).toDoubleArray())
        .containsExactly(onOneHost.toDoubleArray(), within(1e-12));
  }
}
