package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.local.LocalGroup;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Tests the communicator of Ascend.hccl against CANN's test double. */
class HcclTest {
  private final DeviceDouble cann = DeviceDouble.cann(DeviceDouble.A2);

  @AfterEach
  void nothingIsLeft() {
    cann.assertClean();
  }

  /** The reduce operations that HCCL supports for the type. */
  private static List<ReduceOp> reducers(ElementType type) {
    return Stream.of(ReduceOp.SUM, ReduceOp.PROD, ReduceOp.MIN, ReduceOp.MAX, ReduceOp.AVG)
        .filter(op -> type != ElementType.FLOAT64)
        .filter(op -> type != ElementType.BFLOAT16 || !op.equals(ReduceOp.PROD))
        .toList();
  }

  /** Sends the data to the next rank, and gives what arrives from the previous one. */
  private static Tensor passOn(Communicator comm, Tensor data) {
    Tensor arrived = Tensor.zeros(data.elementType(), data.shape());
    comm.batchSendRecv(
        List.of(
            Transfer.send(data, (comm.rank() + 1) % comm.size()),
            Transfer.receive(arrived, (comm.rank() + comm.size() - 1) % comm.size())));
    return arrived;
  }

  static void compareWithOurs(Communicator ours, Communicator hccl, ElementType type) {
    for (int rows : new int[] {0, 1, 2 * ours.size(), 2 * ours.size() + 1}) {
      Tensor data =
          Cases.filled(type, at -> (ours.rank() * 3 + at[0] * 5 + at[1]) % 4 - 1, rows, 3);
      for (ReduceOp op : reducers(type)) {
        Tensor found = data.to(type);
        Tensor expected = data.to(type);
        hccl.allReduce(found, op);
        ours.allReduce(expected, op);
        assertClose(found, expected);
        assertClose(hccl.reduceScatter(data, op), ours.reduceScatter(data, op));
      }
      assertThat(hccl.allGather(data)).isEqualTo(ours.allGather(data));
      Tensor even = data.slice(0, rows / ours.size() * ours.size());
      assertThat(hccl.allToAll(even)).isEqualTo(ours.allToAll(even));
      assertThat(passOn(hccl, data)).isEqualTo(passOn(ours, data));
    }
  }

  /** Asserts equal tensors, ignoring the sign of a zero. */
  private static void assertClose(Tensor found, Tensor expected) {
    assertThat(found.shape()).isEqualTo(expected.shape());
    assertThat(found.toDoubleArray()).containsExactly(expected.toDoubleArray(), within(0.0));
  }

  @ParameterizedTest
  @EnumSource(ElementType.class)
  void itsCollectivesGiveWhatOursDo(ElementType type) {
    cann.group(3).forEach(comm -> compareWithOurs(comm, Ascend.hccl(comm), type));
    long reductions = 9L * reducers(type).size();
    assertThat(
            Stream.of(
                    "HcclAllReduce",
                    "HcclReduceScatter",
                    "HcclAllGather",
                    "HcclAlltoAll",
                    "HcclBatchSendRecv")
                .map(cann::calls))
        .containsExactly(reductions, reductions, 9L, 6L, 9L);
  }

  @Test
  void splitsAndOtherViewsKeepIt() {
    cann.group(4)
        .forEach(
            comm -> {
              Communicator hccl = Ascend.hccl(comm);
              assertThat(hccl.split(comm.rank() % 2, 0).sum(1L)).isEqualTo(2);
              assertThat(hccl.async().split(comm.rank() / 2, 0).join().sum(2L)).isEqualTo(4);
              assertThat(hccl.using(Algorithm.AUTO).sum(1L)).isEqualTo(4);
              assertThat(hccl.using(Algorithm.RING).sum(1L)).as("on our transports").isEqualTo(4);
              Communicator plugged =
                  hccl.using(
                      (plain, data, op, counts) -> data,
                      (plain, mine, counts) -> plain.allGather(mine));
              Tensor own = Tensor.of(new int[] {comm.rank()});
              assertThat(plugged.allToAll(plugged.allGather(own)).toIntArray())
                  .containsOnly(comm.rank());
            });
    assertThat(Stream.of("HcclAllReduce", "HcclAllGather", "HcclAlltoAll").map(cann::calls))
        .containsExactly(12L, 4L, 4L);
  }

  @Test
  void whatHcclLacksIsABadArgument() {
    cann.group(2)
        .forEach(
            comm -> {
              Communicator hccl = Ascend.hccl(comm);
              assertThatIllegalArgumentException()
                  .isThrownBy(() -> hccl.sum(1.0))
                  .withMessageContaining("FLOAT64, which HCCL cannot reduce");
              assertThatIllegalArgumentException()
                  .isThrownBy(() -> hccl.allReduce(Tensor.of(new int[1]), ReduceOp.BOR))
                  .withMessageContaining("op is BOR");
              assertThatIllegalArgumentException()
                  .isThrownBy(
                      () -> hccl.allReduce(Tensor.zeros(ElementType.BFLOAT16, 1), ReduceOp.PROD))
                  .withMessageContaining("HCCL has no PROD for BFLOAT16");
              assertThat(hccl.sum(1L)).isEqualTo(2);
            });
    assertThatThrownBy(() -> cann.group(2).resource("npu", "1").forEach(Ascend::hccl))
        .hasMessageContaining("several share device 1");
    assertThatThrownBy(() -> LocalGroup.forEach(2, Ascend::hccl))
        .hasMessageContaining("has no resource 'npu'");
  }

  @Test
  void ranksThatDisagreeFailBeforeHcclIsCalled() {
    assertThatThrownBy(
            () ->
                cann.group(2)
                    .forEach(
                        comm -> Ascend.hccl(comm).allGather(Tensor.of(new int[1 + comm.rank()]))))
        .hasMessageContainingAll("INT32[1]", "INT32[2]");
    assertThatThrownBy(
            () ->
                cann.group(2)
                    .forEach(
                        comm -> {
                          Communicator hccl = Ascend.hccl(comm);
                          if (comm.rank() == 0) {
                            hccl.send(Tensor.of(new int[3]), 1);
                          } else {
                            hccl.receive(Tensor.of(new float[4]), 0);
                          }
                        }))
        .hasMessageContaining("sends 3 INT32 values, but the receive expects FLOAT32[4]");
    assertThat(cann.calls("HcclAllGather")).isZero();
  }
}
