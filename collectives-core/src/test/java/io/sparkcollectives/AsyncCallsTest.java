package io.sparkcollectives;

import static io.sparkcollectives.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.esotericsoftware.kryo.Kryo;
import com.esotericsoftware.kryo.KryoSerializable;
import com.esotericsoftware.kryo.io.Input;
import com.esotericsoftware.kryo.io.Output;
import io.sparkcollectives.local.LocalGroup;
import java.lang.reflect.Method;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class AsyncCallsTest {
  private static Tensor ints(int... values) {
    return Tensor.of(values);
  }

  @Test
  void everyCallHasANonBlockingForm() throws NoSuchMethodException {
    Set<String> local =
        Set.of(
            "rank",
            "size",
            "using",
            "async",
            "metrics",
            "allocate",
            "log",
            "progress",
            "checkpoint",
            "restore");
    for (Method call : Communicator.class.getMethods()) {
      if (!local.contains(call.getName())) {
        Method twin = AsyncCommunicator.class.getMethod(call.getName(), call.getParameterTypes());
        assertThat(twin.getReturnType()).isEqualTo(CompletableFuture.class);
      }
    }
  }

  @Test
  void callsOfSeveralPhasesCanBeUnderWayAmongOthers() {
    LocalGroup.forEach(
        3,
        comm -> {
          int r = comm.rank();
          AsyncCommunicator async = comm.async();
          int[] counts = {0, 1, 2};
          Tensor sums = ints(0, 0, 0);
          Tensor part = Tensor.zeros(ElementType.INT32, r);
          Map<CompletableFuture<?>, Object> expected = new LinkedHashMap<>();
          expected.put(async.allReduceInto(ints(r, 1, 2), SUM, sums), ints(3, 3, 6));
          expected.put(
              async.allGatherObjects(List.of(sums)).thenApply(all -> all.get(2)),
              List.of(ints(3, 3, 6)));
          expected.put(
              async.reduceScatterInto(sums, SUM, counts, part),
              List.of(ints(), ints(9), ints(9, 18)).get(r));
          expected.put(async.allGatherVInto(part, counts, ints(0, 0, 0)), ints(9, 9, 18));
          expected.put(
              async.gatherInto(ints(r), 1, r == 1 ? ints(9, 9, 9) : null),
              r == 1 ? ints(0, 1, 2) : ints());
          expected.put(async.scatterInto(r == 2 ? ints(4, 5, 6) : null, 2, ints(0)), ints(4 + r));
          expected.put(
              async
                  .allReduceSparse(SparseTensor.of(5, new int[] {r, 4}, ints(r + 1, 1)), SUM)
                  .thenApply(SparseTensor::toDense),
              ints(1, 2, 3, 0, 3));
          expected.put(async.allReduceObject("r" + r, String::concat), "r0r1r2");
          expected.put(async.broadcastObject("from " + r, 1), "from 1");
          expected.put(async.gatherObjects(r, 2), r == 2 ? List.of(0, 1, 2) : List.of());
          expected.put(async.split(r % 2, -r).thenApply(Communicator::rank), r == 0 ? 1 : 0);
          expected.put(async.sum(r + 0.5), 4.5);
          expected.put(async.sum((1L << 60) + r), (3L << 60) + 3);
          expected.put(async.min(r - 0.5), -0.5);
          expected.put(async.min(r + 7L), 7L);
          expected.put(async.max(r + 0.5), 2.5);
          expected.put(async.max(r + 7L), 9L);
          expected.put(async.mean(r), 1.0);
          expected.put(async.batchSendRecv(List.of()), null);
          assertThat(comm.sum(1L)).isEqualTo(3);
          expected.forEach((future, value) -> assertThat((Object) future.join()).isEqualTo(value));
        });
  }

  @Test
  void oneRankMayBlockWhereAnotherDoesNot() {
    assertThat(
            LocalGroup.<String>run(
                2,
                comm ->
                    comm.rank() == 0
                        ? comm.allReduceObject("a", String::concat)
                        : comm.async().allReduceObject("b", String::concat).join()))
        .containsExactly("ab", "ab");
  }

  static final class Rooted implements KryoSerializable {
    @Override
    public void write(Kryo kryo, Output out) {
      throw new UnsupportedOperationException("stays here");
    }

    @Override
    public void read(Kryo kryo, Input in) {}
  }

  @Test
  void anObjectThatCannotTravelIsNamed() {
    LocalGroup.forEach(
        2,
        comm -> {
          assertThatIllegalArgumentException()
              .isThrownBy(() -> comm.allGatherObjects(new Rooted()))
              .withMessageContaining("Kryo cannot serialize");
          assertThatIllegalArgumentException()
              .isThrownBy(() -> comm.async().broadcastObject("x", 2))
              .withMessageContaining("root is 2");
        });
    assertThatThrownBy(
            () -> LocalGroup.forEach(2, comm -> comm.async().allGatherObjects(new Rooted()).join()))
        .hasMessageContaining("Kryo cannot serialize");
  }
}
