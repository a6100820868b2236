package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import java.io.IOException;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.Future;
import org.apache.spark.SparkException;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The user's exceptions, and ranks that disagree; see {@link OnExecutors}. */
interface ErrorsOnExecutors {
  SparkSession spark();

  @ParameterizedTest
  @ValueSource(ints = {-300, 0, 100, 800})
  default void theUsersExceptionEndsTheJobUnretried(int peersFinishAfter) throws IOException {
    WatchedGang watched = WatchedGang.of(4);
    Collectives.RunFunction<Integer, Integer> function =
        (comm, items) -> {
          watched.write("started-" + UUID.randomUUID(), "");
          comm.barrier();
          Thread.sleep(Math.max(0, comm.rank() == 2 ? -peersFinishAfter : peersFinishAfter));
          if (comm.rank() == 2) {
            throw new IOException("my own message");
          }
          return 0;
        };
    assertThatThrownBy(() -> watched.on(spark()).run(function))
        .isInstanceOf(CollectiveException.class)
        .hasMessageFindingMatch("rank 2 \\((127.0.0.1|localhost)\\) failed: .* my own message")
        .hasCauseInstanceOf(IOException.class);
    assertThatThrownBy(
            () ->
                watched
                    .on(spark())
                    .mapPartitions((comm, items) -> List.of(function.apply(comm, null)).iterator())
                    .count())
        .isInstanceOf(SparkException.class)
        .hasMessageContainingAll(
            "rank 2 (", "IOException: my own message", "ErrorsOnExecutors.java:");
    assertThat(watched.starts()).isEqualTo(8);
  }

  @ParameterizedTest
  @ValueSource(strings = {"returned after 0", "broadcast", "INT64", "MAX", "root 1", "9 INT32"})
  default void aDisagreementFailsAllRanks(String difference) throws Exception {
    WatchedGang watched = WatchedGang.of(4);
    Future<Long> job =
        Sparks.inBackground(
            () ->
                watched
                    .on(spark())
                    .run(
                        (comm, items) -> {
                          watched.write("started-0-" + comm.rank(), "");
                          Tensor ints = Tensor.of(new int[8]);
                          try {
                            switch (comm.rank() == 3 ? difference : "") {
                              case "returned after 0" -> {
                                return 0L;
                              }
                              case "broadcast" -> comm.broadcast(ints, 0);
                              case "INT64" ->
                                  comm.reduce(ints.to(ElementType.INT64), ReduceOp.SUM, 0);
                              case "MAX" -> comm.reduce(ints, ReduceOp.MAX, 0);
                              case "root 1" -> comm.reduce(ints, ReduceOp.SUM, 1);
                              case "9 INT32" -> comm.reduce(Tensor.of(new int[9]), ReduceOp.SUM, 0);
                              default -> comm.reduce(ints, ReduceOp.SUM, 0);
                            }
                            comm.barrier();
                            return 0L;
                          } catch (CollectiveException e) {
                            watched.write("told-0-" + comm.rank(), e.getMessage());
                            throw e;
                          }
                        }));
    watched.awaitStart();
    for (int rank = 0; rank < 3; rank++) {
      assertThat(watched.awaitFailure(rank, Sparks.FIVE_SECONDS))
          .contains("rank 3", "reduce #1", difference);
    }
    assertThatThrownBy(job::get)
        .cause()
        .isInstanceOf(CollectiveException.class)
        .hasMessageContaining("same calls");
  }
}
