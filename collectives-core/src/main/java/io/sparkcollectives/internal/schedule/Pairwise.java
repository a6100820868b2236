package io.sparkcollectives.internal.schedule;

import io.sparkcollectives.internal.schedule.Step.Merge;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Every block goes straight to its destination: p - 1 rounds, nothing forwarded. The rounds of
 * allToAll run concurrently, so that a slow pair holds up no other.
 */
final class Pairwise {
  private Pairwise() {}

  /** Block {@code source * size + destination} goes from the source to the destination. */
  static Schedule allToAll(int rank, int size) {
    List<Step> steps = new ArrayList<>();
    for (int distance = 1; distance < size; distance++) {
      int[] sent = {rank * size + (rank + distance) % size};
      int[] received = {Math.floorMod(rank - distance, size) * size + rank};
      steps.add(Step.shift(rank, size, distance, sent, received, Merge.OVERWRITE));
    }
    return new Schedule(size * size, steps, true);
  }

  static Schedule gather(int rank, int size, int root) {
    if (rank != root) {
      return new Schedule(size, List.of(Step.send(root, rank)));
    }
    IntStream peers = IntStream.range(0, size).filter(peer -> peer != root);
    return new Schedule(
        size, peers.mapToObj(peer -> Step.receive(peer, Merge.OVERWRITE, peer)).toList());
  }
}
