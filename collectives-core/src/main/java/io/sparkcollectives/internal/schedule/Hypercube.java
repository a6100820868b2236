package io.sparkcollectives.internal.schedule;

import io.sparkcollectives.internal.schedule.Step.Merge;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;

/**
 * Fits any number of ranks onto the corners of a hypercube (Rabenseifner and Träff, 2004). The
 * first ranks form pairs; the even rank of a pair stands at the corner for both. Corners are in
 * rank order.
 */
record Hypercube(int rank, int size) {
  int corners() {
    return Integer.highestOneBit(size);
  }

  private int pairs() {
    return size - corners();
  }

  int cornerOf(int member) {
    return member < 2 * pairs() ? member / 2 : member - pairs();
  }

  int rankAt(int corner) {
    return corner < pairs() ? 2 * corner : corner + pairs();
  }

  /** Wraps a corner's steps: a pair's odd rank sends {@code before} and receives {@code after}. */
  List<Step> withPairs(int[] before, Merge merge, IntFunction<List<Step>> atCorner, int[] after) {
    if (rank >= 2 * pairs()) {
      return atCorner.apply(cornerOf(rank));
    }
    if (rank % 2 == 1) {
      return List.of(Step.send(rank - 1, before), Step.receive(rank - 1, Merge.OVERWRITE, after));
    }
    List<Step> steps = new ArrayList<>();
    steps.add(Step.receive(rank + 1, merge, before));
    steps.addAll(atCorner.apply(cornerOf(rank)));
    steps.add(Step.send(rank + 1, after));
    return steps;
  }

  /** The odd rank of this rank's pair. */
  int oddRank() {
    return rank | 1;
  }
}
