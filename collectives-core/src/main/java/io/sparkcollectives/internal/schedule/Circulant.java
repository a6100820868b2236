package io.sparkcollectives.internal.schedule;

import io.sparkcollectives.internal.schedule.Step.Merge;
import java.util.ArrayList;
import java.util.List;

/**
 * Träff's reduceScatter and allReduce (2024): each rank hands on the far half of the blocks that it
 * still holds. ceil(log2 p) rounds and p - 1 blocks for each half of an allReduce, for any p.
 * Reduces out of rank order.
 */
final class Circulant {
  private Circulant() {}

  static Schedule reduceScatter(int rank, int size) {
    List<Step> steps = new ArrayList<>();
    for (int held = size; held > 1; held = (held + 1) / 2) {
      int skip = (held + 1) / 2;
      int[] sent = Schedule.around(rank + skip, held - skip, size);
      int[] received = Schedule.around(rank, held - skip, size);
      steps.add(Step.shift(rank, size, skip, sent, received, Merge.ON_LEFT));
    }
    return new Schedule(size, steps);
  }

  static Schedule allReduce(int rank, int size) {
    Schedule scatter = reduceScatter(rank, size);
    return scatter.then(scatter.reversed());
  }
}
