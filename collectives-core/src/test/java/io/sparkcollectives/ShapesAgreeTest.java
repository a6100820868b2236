package io.sparkcollectives;

import static io.sparkcollectives.ReduceOp.SUM;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.local.LocalGroup;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Tensors of one size but different shapes are a disagreement. */
class ShapesAgreeTest {
  private static final int[] EACH_ONE = {1, 1};

  private static Tensor like(Tensor model) {
    return Tensor.zeros(model.elementType(), model.shape());
  }

  static Stream<Named<BiConsumer<Communicator, Tensor>>> calls() {
    return Stream.of(
        Named.of("allReduce", (comm, x) -> comm.allReduce(x, SUM)),
        Named.of("async allReduce", (comm, x) -> comm.async().allReduce(x, SUM).join()),
        Named.of("allReduceInto", (comm, x) -> comm.allReduceInto(x, SUM, like(x))),
        Named.of("reduceScatter", (comm, x) -> comm.reduceScatter(x, SUM)),
        Named.of("reduce", (comm, x) -> comm.reduce(x, SUM, 0)),
        Named.of("reduce on a tree", (comm, x) -> comm.reduce(x, SUM, Topology.star(2, 0))),
        Named.of("scan", (comm, x) -> comm.scan(x, SUM)),
        Named.of("broadcast", (comm, x) -> comm.broadcast(x, 0)),
        Named.of("broadcast on a tree", (comm, x) -> comm.broadcast(x, Topology.star(2, 0))),
        Named.of("allGather", (comm, x) -> comm.allGather(x)),
        Named.of("gather", (comm, x) -> comm.gather(x, 0)),
        Named.of("allToAll", (comm, x) -> comm.allToAll(x)),
        Named.of(
            "allGatherVInto", (comm, x) -> comm.allGatherVInto(x.slice(0, 1), EACH_ONE, like(x))),
        Named.of("allToAllVInto", (comm, x) -> comm.allToAllVInto(x, EACH_ONE, like(x), EACH_ONE)));
  }

  private static void assertRefused(LocalGroup.RankAction action) {
    assertThatThrownBy(() -> LocalGroup.forEach(2, action))
        .isInstanceOf(CollectiveException.class)
        .hasMessageContainingAll("rank 0 (", "rank 1 (", "Their shapes");
  }

  @ParameterizedTest
  @MethodSource("calls")
  void inEveryCallOnTensorsOfOneShape(BiConsumer<Communicator, Tensor> call) {
    assertRefused(
        comm ->
            call.accept(
                comm, Tensor.zeros(ElementType.FLOAT32, 2, 2 + comm.rank(), 3 - comm.rank())));
  }

  @Test
  void alsoAfterAnAllReduceOfTheSameSize() {
    assertRefused(
        comm -> {
          comm.allReduce(Tensor.zeros(ElementType.FLOAT32, 2, 3), SUM);
          comm.allReduce(Tensor.zeros(ElementType.FLOAT32, 2 + comm.rank(), 3 - comm.rank()), SUM);
        });
  }
}
