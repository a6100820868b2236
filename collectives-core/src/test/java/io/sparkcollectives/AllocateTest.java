package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.internal.storage.SharedPlace;
import io.sparkcollectives.internal.transport.Allocator;
import io.sparkcollectives.internal.util.JavaObjects;
import io.sparkcollectives.local.LocalGroup;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(120)
class AllocateTest {
  private static Tensor random(int rank, int count) {
    return Tensor.of(new Random(rank).doubles(count, -1, 1).toArray()).to(ElementType.FLOAT32);
  }

  private static Tensor counting(int count, int factor) {
    return Tensor.of(IntStream.range(0, count).map(i -> factor * i).toArray());
  }

  @ParameterizedTest
  @EnumSource(ElementType.class)
  void itIsAnOrdinaryTensorOfZeros(ElementType type) {
    LocalGroup.forEach(
        2,
        comm -> {
          for (int rows : new int[] {0, 1, 7, 100_000, 3}) {
            Tensor tensor = comm.allocate(type, rows, 3);
            assertThat(tensor).isEqualTo(Tensor.zeros(type, rows, 3));
            Tensor values = counting(3 * rows, 1).reshape(rows, 3).to(type);
            Span.of(values).copyTo(Span.of(tensor));
            assertThat(tensor).hasSameHashCodeAs(values).hasToString(values.toString());
            assertThat(comm.allGatherObjects(tensor)).containsExactly(values, values);
            assertThat(JavaObjects.write(tensor)).isEqualTo(JavaObjects.write(values));
          }
        });
  }

  @Test
  void badArgumentsAreRefusedAndTheGangGoesOn() {
    LocalGroup.forEach(
        2,
        comm -> {
          assertThatThrownBy(() -> comm.allocate(ElementType.FLOAT32, 1 << 29))
              .isInstanceOf(IllegalArgumentException.class)
              .hasMessageContainingAll("2147483648 bytes", "the limit is 2147483520");
          assertThatThrownBy(() -> comm.allocate(ElementType.INT8, 2, -1))
              .isInstanceOf(IllegalArgumentException.class)
              .hasMessageContaining("[2, -1]");
          assertThatThrownBy(() -> comm.allocate(null, 1)).hasMessageContaining("type");
          Tensor tensor = comm.allocate(ElementType.INT32, 6);
          assertThatThrownBy(() -> comm.allToAllInto(tensor.slice(0, 4), tensor.slice(2, 6)))
              .hasMessageContaining("overlap");
          assertThat(comm.sum(1L)).isEqualTo(2);
        });
  }

  /** The lengths need part of a slot, all slots several times, and several zero-copy turns. */
  @ParameterizedTest
  @CsvSource({"2,1025", "2,300001", "2,2200003", "3,300001", "4,300001", "6,20001"})
  void theBitsDependOnNeitherMemoryNorTransport(int ranks, int length) {
    List<Tensor> inputs = IntStream.range(0, ranks).mapToObj(rank -> random(rank, length)).toList();
    Tensor first = null;
    for (String transport : List.of("tcp", "auto")) {
      List<List<Tensor>> sums =
          LocalGroup.of(ranks)
              .option("transport", transport)
              .run(
                  comm ->
                      // One bit for each rank says whether it allocates. The plan is reused.
                      IntStream.of(0, 63, 21, 42, 0)
                          .mapToObj(
                              who -> {
                                Tensor data = inputs.get(comm.rank()).to(ElementType.FLOAT32);
                                if ((who >> comm.rank() & 1) == 1) {
                                  data = AllocatedTensors.copyOf(comm, data);
                                }
                                comm.allReduce(data, ReduceOp.SUM);
                                return data;
                              })
                          .toList());
      first = first == null ? sums.get(0).get(0) : first;
      for (List<Tensor> ofRank : sums) {
        assertThat(ofRank).allMatch(first::equals);
      }
    }
    double[] expected = new double[length];
    for (Tensor input : inputs) {
      double[] values = input.toDoubleArray();
      Arrays.setAll(expected, i -> expected[i] + values[i]);
    }
    double[] found = first.toDoubleArray();
    assertThat(IntStream.range(0, length).allMatch(i -> Math.abs(found[i] - expected[i]) < 1e-5))
        .isTrue();
  }

  @ParameterizedTest
  @CsvSource({
    "transport,auto,4",
    "transport,tcp,2",
    "internal.hosts,2,2",
    "internal.sharedFolder,/no/such/folder,0"
  })
  void onlyRanksThatShareMemoryMapEachOthersTensors(String setting, String value, int mappings) {
    // No other tensor of these tests has this size.
    int length = (77 + 2 * mappings + setting.length()) << 14;
    LocalGroup.of(2)
        .option(setting, value)
        .forEach(
            comm -> {
              Tensor data = AllocatedTensors.copyOf(comm, counting(length, 1));
              comm.allReduce(data, ReduceOp.SUM);
              assertThat(AllocatedTensors.mappedBytes().filter(bytes -> bytes == 4L * length))
                  .hasSize(mappings);
              comm.barrier();
              assertThat(data).isEqualTo(counting(length, 2));
              assertThat(comm.metrics().bytesSent()).isEqualTo(4L * length);
            });
  }

  /** The file closes while its zero-copy message waits, as if the peer could not open it. */
  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void aLoanThatThePeerCannotMapIsCopied(boolean reducing) {
    int length = 1 << 20;
    CountDownLatch closed = new CountDownLatch(1);
    LocalGroup.forEach(
        2,
        comm -> {
          Allocator allocator = new Allocator(Path.of("/dev/shm"));
          Tensor data = allocator.allocate(ElementType.INT32, length).whole().asTensor();
          Span.of(counting(length, comm.rank() + 1)).copyTo(Span.of(data));
          comm.barrier();
          if (comm.rank() == 1) {
            closed.await();
          }
          CompletableFuture<Tensor> call =
              reducing
                  ? comm.async().allReduce(data, ReduceOp.SUM)
                  : comm.async().broadcast(data, 0);
          Thread.sleep(300);
          allocator.close();
          closed.countDown();
          assertThat(call.join()).isEqualTo(counting(length, reducing ? 3 : 1));
          assertThat(comm.sum(1L)).isEqualTo(2);
        });
  }

  @Test
  void aTensorOutlivesItsGangAndAViewItsTensor() throws InterruptedException {
    int length = 1 << 18;
    List<Tensor> kept =
        LocalGroup.run(2, comm -> AllocatedTensors.copyOf(comm, counting(length, 1)));
    FloatBuffer view =
        LocalGroup.run(1, comm -> comm.allocate(ElementType.FLOAT32, length).asFloatBuffer())
            .get(0);
    Communicator ended = LocalGroup.run(1, comm -> comm).get(0);
    System.gc();
    Thread.sleep(100);
    assertThat(view.put(length - 1, 2).get(length - 1)).isEqualTo(2);
    assertThat(ended.allocate(ElementType.INT32, length)).isEqualTo(counting(length, 0));
    LocalGroup.forEach(2, comm -> comm.allReduce(kept.get(comm.rank()), ReduceOp.SUM));
    assertThat(kept).containsOnly(counting(length, 2));
  }

  /** If never freed, the tensors' mappings in owner and peer would take 4 GiB. */
  @Test
  void droppedTensorsAreFreedWhileTheGangRuns() throws IOException {
    long before = AllocatedTensors.mappedBytes().sum();
    LocalGroup.forEach(
        2,
        comm -> {
          for (int i = 0; i < 64; i++) {
            comm.allReduce(
                comm.allocate(ElementType.INT8, 16 << 20).slice(0, 1 << 16), ReduceOp.SUM);
            assertThat(AllocatedTensors.mappedBytes().sum() - before).isLessThan(3L << 29);
          }
        });
  }

  @Test
  void anotherProcessCanMapAnAllocatedTensor() {
    LocalGroup.forEach(
        2,
        comm -> {
          comm.allocate(ElementType.INT8, 3);
          Tensor tensor = comm.allocate(ElementType.FLOAT32, 5, 2).slice(1, 5);
          tensor.asFloatBuffer().put(0, 1.5f + comm.rank());
          comm.allReduce(tensor, ReduceOp.SUM);
          SharedPlace place = Span.of(tensor).sharedPlace();
          Process od =
              new ProcessBuilder(
                      "od",
                      "-An",
                      "-tf4",
                      "-N8",
                      "-j" + place.byteOffset(),
                      place.path().toString())
                  .start();
          assertThat(new String(od.getInputStream().readAllBytes(), StandardCharsets.UTF_8))
              .isEqualToIgnoringWhitespace("4 0");
          assertThat(tensor.toFloatArray()).containsExactly(4, 0, 0, 0, 0, 0, 0, 0);
        });
  }
}
