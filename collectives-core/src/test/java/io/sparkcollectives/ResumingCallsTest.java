package io.sparkcollectives;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.local.LocalGroup;
import java.io.Serializable;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ResumingCallsTest {
  /** It is not Serializable. */
  static final class Step {
    int number;
  }

  private record State(long[] values, Random random, List<Step> steps) implements Serializable {}

  /** The lengths lie around the 4 MiB of a part. */
  @ParameterizedTest
  @ValueSource(ints = {0, 524_200, 1_200_000})
  void everyRankGetsRankZerosLastState(int length) {
    List<State> restored =
        LocalGroup.run(
            3,
            comm -> {
              assertThat(comm.restore(State.class)).isEmpty();
              comm.checkpoint(new long[2_000_000]);
              Step step = new Step();
              step.number = 7;
              long[] values = new Random(1).longs(length).toArray();
              comm.checkpoint(
                  comm.rank() == 0 ? new State(values, new Random(2), List.of(step)) : null);
              return comm.restore(State.class).orElseThrow();
            });
    for (State state : restored) {
      assertThat(Arrays.equals(state.values(), new Random(1).longs(length).toArray())).isTrue();
      assertThat(state.random().nextLong()).isEqualTo(new Random(2).nextLong());
      assertThat(state.steps()).extracting(step -> step.number).containsExactly(7);
    }
  }

  @Test
  void badCallsAreRefusedOnEveryRankAndLoseNothing() {
    List<Integer> kept =
        LocalGroup.run(
            2,
            comm -> {
              comm.checkpoint(5);
              assertThatThrownBy(
                      () -> comm.checkpoint(List.of(new int[2_000_000], Thread.currentThread())))
                  .isInstanceOf(IllegalArgumentException.class)
                  .hasMessageContainingAll("cannot be saved", "Thread");
              assertThatThrownBy(() -> comm.restore(String.class))
                  .hasMessage(
                      "The checkpoint is a java.lang.Integer; expected a java.lang.String.");
              Communicator part = comm.split(0, 0);
              assertThatThrownBy(() -> part.checkpoint(6)).hasMessageContaining("from a split");
              assertThatThrownBy(() -> comm.progress(1, 0)).hasMessageContaining("1 of 0");
              return comm.restore(int.class).orElseThrow();
            });
    assertThat(kept).containsExactly(5, 5);
  }

  @Test
  void aCheckpointOnOneRankIsAMismatch() {
    LocalGroup.RankFunction<Long> lopsided =
        comm -> {
          if (comm.rank() == 0) {
            comm.checkpoint(1);
          }
          return comm.sum(1L);
        };
    assertThatThrownBy(() -> LocalGroup.run(2, lopsided))
        .hasMessageContainingAll("checkpoint", "allReduce");
  }
}
