package io.sparkcollectives.internal.schedule;

import io.sparkcollectives.internal.schedule.Step.Merge;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;

/**
 * Partners swap all their data, which so covers twice as many ranks after each round (Thakur,
 * Rabenseifner and Gropp, 2005). log2 p rounds, and for allReduce and allGather two more when p is
 * no power of two. Keeps rank order.
 */
final class RecursiveDoubling {
  private static final int[] WHOLE = {0};

  private RecursiveDoubling() {}

  static Schedule allReduce(int rank, int size) {
    Hypercube cube = new Hypercube(rank, size);
    IntFunction<List<Step>> atCorner =
        corner -> {
          List<Step> steps = new ArrayList<>();
          for (int bit = 1; bit < cube.corners(); bit *= 2) {
            int partner = cube.rankAt(corner ^ bit);
            steps.add(Step.exchange(partner, WHOLE, partner, WHOLE, Merge.inOrder(partner, rank)));
          }
          return steps;
        };
    return new Schedule(1, cube.withPairs(WHOLE, Merge.ON_RIGHT, atCorner, WHOLE));
  }

  static Schedule allGather(int rank, int size) {
    Hypercube cube = new Hypercube(rank, size);
    IntFunction<List<Step>> atCorner =
        corner -> RecursiveHalving.halve(cube, corner, size, cube::cornerOf).reversed().steps();
    int[] others = Schedule.around(cube.oddRank() + 1, size - 1, size);
    return new Schedule(
        size, cube.withPairs(new int[] {cube.oddRank()}, Merge.OVERWRITE, atCorner, others));
  }

  /** The inclusive scan of Hillis and Steele (1986). */
  static Schedule scan(int rank, int size) {
    List<Step> steps = new ArrayList<>();
    for (int distance = 1; distance < size; distance *= 2) {
      steps.add(
          new Step(
              rank + distance < size ? new Step.Send(rank + distance, WHOLE) : null,
              rank >= distance ? new Step.Receive(rank - distance, WHOLE, Merge.ON_LEFT) : null,
              List.of()));
    }
    return new Schedule(1, steps);
  }
}
