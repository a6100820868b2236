package io.sparkcollectives.internal.schedule;

import io.sparkcollectives.internal.schedule.Step.Merge;
import java.util.ArrayList;
import java.util.List;

/**
 * Every rank passes one block to its neighbour in each round (Patarasuk and Yuan, 2009). p - 1
 * rounds and p - 1 blocks for each half of an allReduce. Reduces out of rank order.
 */
final class Ring {
  private Ring() {}

  static Schedule reduceScatter(int rank, int size) {
    return circulate(rank, size, rank - 1, Merge.ON_LEFT);
  }

  static Schedule allGather(int rank, int size) {
    return circulate(rank, size, rank, Merge.OVERWRITE);
  }

  static Schedule allReduce(int rank, int size) {
    return reduceScatter(rank, size).then(allGather(rank, size));
  }

  private static Schedule circulate(int rank, int size, int firstSent, Merge merge) {
    List<Step> steps = new ArrayList<>();
    for (int round = 0; round < size - 1; round++) {
      int[] sent = Schedule.around(firstSent - round, 1, size);
      int[] received = Schedule.around(firstSent - round - 1, 1, size);
      steps.add(Step.shift(rank, size, 1, sent, received, merge));
    }
    return new Schedule(size, steps);
  }
}
