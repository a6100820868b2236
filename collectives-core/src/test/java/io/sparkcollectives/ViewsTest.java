package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.local.LocalGroup;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(60)
class ViewsTest {
  /** A view whose reduceScatter adds 100 to every sum, which shows that it ran. */
  private static Communicator marked(Communicator comm) {
    return comm.using(
        (plain, data, op, counts) -> {
          long[] sums = plain.reduceScatter(data, op, counts).toLongArray();
          return Tensor.of(LongStream.of(sums).map(sum -> sum + 100).toArray());
        },
        (plain, mine, counts) -> {
          Tensor all = Tensor.zeros(mine.elementType(), IntStream.of(counts).sum());
          plain.allGatherVInto(mine, counts, all);
          return all;
        });
  }

  private static long sumOfOnes(Communicator comm) {
    Tensor one = Tensor.of(new long[] {1});
    comm.allReduce(one, ReduceOp.SUM);
    return one.toLongArray()[0];
  }

  @Test
  void aPlugInOutlastsAnAlgorithmAndASplit() {
    LocalGroup.forEach(
        4,
        comm -> {
          Communicator view = marked(comm);
          assertThat(sumOfOnes(view.using(Algorithm.RING))).isEqualTo(104);
          assertThat(sumOfOnes(view.split(comm.rank() % 2, 0))).isEqualTo(102);
          assertThat(sumOfOnes(view.async().split(0, 0).join())).isEqualTo(104);
          assertThat(sumOfOnes(marked(view))).as("new functions replace the old").isEqualTo(104);
          assertThat(sumOfOnes(comm)).isEqualTo(4);
        });
  }

  @Test
  void pluggedInFunctionsGetTheAlgorithm() {
    assertThatThrownBy(
            () -> LocalGroup.forEach(2, comm -> marked(comm).using(Algorithm.TREE).sum(1L)))
        .hasMessageContainingAll("reduceScatter", "cannot use TREE");
  }
}
