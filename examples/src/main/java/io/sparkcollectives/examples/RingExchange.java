package io.sparkcollectives.examples;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.distributed.Collectives;
import java.util.Arrays;
import java.util.List;
import org.apache.spark.sql.SparkSession;

/** Every rank sends its number to the next, in one batch, which cannot deadlock. */
final class RingExchange {
  static final int RANKS = 8;

  private RingExchange() {}

  static void run(SparkSession spark) {
    Collectives.on(spark.range(RANKS))
        .ranks(RANKS)
        .mapPartitions(
            (comm, unused) -> {
              int[] mine = new int[RANKS];
              int[] received = new int[RANKS];
              Arrays.fill(mine, comm.rank());
              comm.batchSendRecv(
                  List.of(
                      Transfer.send(Tensor.of(mine), (comm.rank() + 1) % RANKS),
                      Transfer.receive(Tensor.of(received), (comm.rank() + RANKS - 1) % RANKS)));
              return List.of("rank " + comm.rank() + " received " + Arrays.toString(received))
                  .iterator();
            })
        .collect()
        .forEach(System.out::println);
  }
}
