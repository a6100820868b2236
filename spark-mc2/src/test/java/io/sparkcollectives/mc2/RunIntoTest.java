package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.local.LocalGroup;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The operators' {@code runInto}, on tensors of the heap and on allocated ones. */
class RunIntoTest {
  private static Tensor placed(Communicator comm, Tensor values, boolean allocated) {
    Tensor copy =
        allocated
            ? comm.allocate(values.elementType(), values.shape())
            : Tensor.zeros(values.elementType(), values.shape());
    Span.of(values).copyTo(Span.of(copy));
    return copy;
  }

  private static Tensor random(ElementType type, long seed, int... shape) {
    Random random = new Random(seed);
    return Cases.filled(type, at -> random.nextGaussian(), shape);
  }

  /** Fills a used tensor of the result's shape, and compares it with the result of run. */
  private static void check(
      Communicator comm, Tensor x, Tensor expected, BiConsumer<Tensor, Tensor> runInto) {
    for (int places = 0; places < 4; places++) {
      // The ranks place their tensors differently.
      int own = (places + comm.rank()) % 4;
      for (int choice : new int[] {places, own}) {
        Tensor input = placed(comm, x, choice % 2 == 1);
        Tensor y = placed(comm, random(x.elementType(), 9, expected.shape()), choice / 2 == 1);
        runInto.accept(input, y);
        assertThat(y).isEqualTo(expected);
        assertThat(input).isEqualTo(x);
      }
    }
  }

  @ParameterizedTest
  @CsvSource({
    "FLOAT32,auto,3",
    "FLOAT32,tcp,3",
    "BFLOAT16,auto,2",
    "FLOAT64,auto,2",
    "FLOAT32,auto,1"
  })
  void itGivesTheBitsOfRun(ElementType type, String transport, int ranks) {
    LocalGroup.of(ranks)
        .option("transport", transport)
        .forEach(
            comm -> {
              Tensor x = random(type, comm.rank(), 1500, 24);
              Tensor w = random(type, 10 + comm.rank(), 24, 90);
              long[] ends = {333, 1500};
              try (var plain = MatMulAllReduce.on(comm).weight(w).prepare();
                  var grouped =
                      GroupedMatMulAllReduce.on(comm)
                          .weights(List.of(w, w))
                          .splitItem(3)
                          .prepare();
                  var batched =
                      BatchMatMulReduceScatterAllToAll.on(Mesh.of(comm, 1, ranks))
                          .weight(w.reshape(1, 24, 90))
                          .prepare()) {
                check(comm, x, plain.run(x), plain::runInto);
                check(
                    comm,
                    x,
                    grouped.run(List.of(x), ends).get(0),
                    (in, y) -> grouped.runInto(List.of(in), ends, List.of(y)));
                Tensor tokens = x.reshape(1, 1500, 24);
                check(comm, tokens, batched.run(tokens), batched::runInto);
              }
            });
  }

  @Test
  void aWrongOutputIsRefused() {
    LocalGroup.of(1)
        .forEach(
            comm -> {
              Tensor w = Cases.floats(2, 2);
              List<Tensor> xs = List.of(Cases.floats(3, 2), Cases.floats(3, 2));
              Tensor y = Cases.floats(3, 2);
              try (var op = GroupedMatMulAllReduce.on(comm).weights(List.of(w, w)).prepare()) {
                Map.of(
                        "y has 1 tensors; expected 2", List.of(y),
                        "y[1] has shape [2, 2]; expected [3, 2]", List.of(y, w),
                        "FLOAT64", List.of(y, y.to(ElementType.FLOAT64)),
                        "y[1] overlaps", List.of(y, y),
                        "y[0] overlaps", List.of(xs.get(1), y))
                    .forEach(
                        (message, ys) ->
                            assertThatThrownBy(() -> op.runInto(xs, ys))
                                .isInstanceOf(IllegalArgumentException.class)
                                .hasMessageContaining(message));
              }
            });
  }
}
