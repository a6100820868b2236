package io.sparkcollectives.cluster;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import java.io.IOException;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Faults at random moments. Each job must end in time, with the right result or the right error.
 */
@Tag("long")
@Timeout(value = 2, unit = TimeUnit.HOURS)
class ChaosTest {
  private static final int FAULTS =
      Integer.parseInt(System.getenv().getOrDefault("CHAOS_FAULTS", "4"));
  private static final long SEED = Long.parseLong(System.getenv().getOrDefault("CHAOS_SEED", "1"));
  private static final int ROUNDS = 100;
  private static final int LENGTH = 50_000;

  private enum Fault {
    KILL,
    FREEZE,
    EXCEPTION,
    CANCEL
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void noHangAndNoWrongResult(boolean dynamic) throws Exception {
    Random random = new Random(2 * SEED + (dynamic ? 1 : 0));
    try (SparkSession spark =
        Sparks.start(Sparks.TWO_EXECUTORS, dynamic ? Sparks.DYNAMIC : List.of())) {
      spark.conf().set("spark.collectives.heartbeatTimeout", "4s");
      for (int i = 0; i < (FAULTS + (dynamic ? 0 : 1)) / 2; i++) {
        Collectives.on(Sparks.numbers(spark, 4, 4)).ranks(4).run((comm, items) -> 0);
        disturb(spark, Fault.values()[(i + (dynamic ? 2 : 0)) % 4], random, "chaos-" + i);
      }
    }
  }

  private static void disturb(SparkSession spark, Fault fault, Random random, String group)
      throws Exception {
    List<Long> executors = Sparks.executorPids();
    long victim = executors.get(random.nextInt(executors.size()));
    int failingRound = fault == Fault.EXCEPTION ? random.nextInt(4 * ROUNDS) : -1;
    int delay = random.nextInt(1800);
    int frozen = 1000 + random.nextInt(7000);
    Future<List<Long>> job =
        Sparks.inBackground(
            () -> {
              spark.sparkContext().setJobGroup(group, group, delay % 2 == 0);
              return Collectives.on(Sparks.numbers(spark, 100, 7))
                  .ranks(4)
                  .mapPartitions((comm, items) -> work(comm, items, failingRound))
                  .collect();
            });
    Thread.sleep(delay);
    switch (fault) {
      case KILL -> Sparks.signal("KILL", victim);
      case FREEZE -> {
        Sparks.signal("STOP", victim);
        Thread.sleep(frozen);
        if (Sparks.executorPids().contains(victim)) {
          Sparks.signal("CONT", victim);
        }
      }
      case CANCEL -> spark.sparkContext().cancelJobGroup(group);
      case EXCEPTION -> {}
    }
    String outcome = "the right result";
    try {
      assertThat(job.get(2, TimeUnit.MINUTES))
          .hasSize(4)
          .containsOnly(4950L * ROUNDS * LENGTH * (LENGTH - 1) / 2);
      assertThat(fault).isNotEqualTo(Fault.EXCEPTION);
    } catch (ExecutionException e) {
      assertThat(fault).as("%s", e).isIn(Fault.EXCEPTION, Fault.CANCEL);
      assertThat(e)
          .hasMessageContaining(
              fault == Fault.CANCEL ? "job group " + group : "round " + failingRound);
      outcome = "the right error";
    }
    System.out.println(group + ": " + fault + " after " + delay + " ms gave " + outcome);
  }

  private static Iterator<Long> work(Communicator comm, Iterator<Integer> items, int failingRound)
      throws Exception {
    long own = 0;
    while (items.hasNext()) {
      own += items.next();
    }
    long total = 0;
    long[] data = new long[LENGTH];
    for (int round = 0; round < ROUNDS; round++) {
      if (4 * round + comm.rank() == failingRound) {
        throw new IOException("round " + failingRound);
      }
      for (int i = 0; i < LENGTH; i++) {
        data[i] = own * i;
      }
      comm.allReduce(Tensor.of(data), ReduceOp.SUM);
      total += Arrays.stream(data).sum();
      Thread.sleep(5);
    }
    return List.of(total).iterator();
  }
}
