package io.sparkcollectives.internal.schedule;

import io.sparkcollectives.internal.schedule.Step.Merge;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Ranks talk at distances 1, 2, 4 and so on (Bruck, Ho, Kipnis, Upfal and Weathersby, 1997).
 * ceil(log2 p) rounds for any p. allGather moves p - 1 blocks; allToAll forwards each block once
 * for every bit set in the distance that it has to go.
 */
final class Bruck {
  private Bruck() {}

  /** An allGather, which with empty blocks is a barrier. */
  static Schedule allGather(int rank, int size) {
    List<Step> steps = new ArrayList<>();
    for (int distance = 1; distance < size; distance *= 2) {
      int count = Math.min(distance, size - distance);
      int[] sent = Schedule.around(rank, count, size);
      int[] received = Schedule.around(rank + distance, count, size);
      steps.add(Step.shift(rank, size, -distance, sent, received, Merge.OVERWRITE));
    }
    return new Schedule(size, steps);
  }

  /** Block r is all of rank r's data. Each rank folds them in rank order, into its own block. */
  static Schedule allReduce(int rank, int size) {
    List<Step.Local> fold = new ArrayList<>();
    for (int block = 1; block < size; block++) {
      fold.add(new Step.Local(block, 0, Merge.ON_RIGHT));
    }
    fold.add(new Step.Local(0, rank, Merge.OVERWRITE));
    return allGather(rank, size).then(new Schedule(size, List.of(new Step(null, null, fold))));
  }

  /** Block {@code source * size + destination} goes from the source to the destination. */
  static Schedule allToAll(int rank, int size) {
    List<Step> steps = new ArrayList<>();
    for (int bit = 1; bit < size; bit *= 2) {
      int[] received = forwarded(rank - bit, bit, size);
      steps.add(Step.shift(rank, size, bit, forwarded(rank, bit, size), received, Merge.OVERWRITE));
    }
    return new Schedule(size * size, steps);
  }

  /** The blocks that {@code holder} forwards in the round for this bit of their distance. */
  private static int[] forwarded(int holder, int bit, int size) {
    IntStream.Builder blocks = IntStream.builder();
    for (int distance = bit; distance < size; distance = (distance + 1) | bit) {
      int source = Math.floorMod(holder - distance % bit, size);
      blocks.add(source * size + (source + distance) % size);
    }
    return blocks.build().toArray();
  }
}
