package io.sparkcollectives.internal.schedule;

import io.sparkcollectives.internal.schedule.Step.Merge;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * Partners swap half of what they still hold (Thakur, Rabenseifner and Gropp, 2005). The nearest
 * partner comes first, which keeps rank order. log2 p rounds for each half of an allReduce, and two
 * more in all when p is no power of two.
 */
final class RecursiveHalving {
  private RecursiveHalving() {}

  static Schedule reduceScatter(int rank, int size) {
    Hypercube cube = new Hypercube(rank, size);
    int[] all = Schedule.around(0, size, size);
    IntFunction<List<Step>> atCorner = corner -> halve(cube, corner, size, cube::cornerOf).steps();
    return new Schedule(
        size, cube.withPairs(all, Merge.ON_RIGHT, atCorner, new int[] {cube.oddRank()}));
  }

  static Schedule reduce(int rank, int size, int root) {
    return reduceScatter(rank, size).then(BinomialTree.gather(rank, size, root));
  }

  /** An allReduce with one block per corner, not per rank, so that the halves are equal. */
  static Schedule allReduce(int rank, int size) {
    Hypercube cube = new Hypercube(rank, size);
    int blocks = cube.corners();
    int[] all = Schedule.around(0, blocks, blocks);
    IntFunction<List<Step>> atCorner =
        corner -> {
          Schedule halving = halve(cube, corner, blocks, block -> block);
          return halving.then(halving.reversed()).steps();
        };
    return new Schedule(blocks, cube.withPairs(all, Merge.ON_RIGHT, atCorner, all));
  }

  /** Leaves each block, reduced, at the corner that {@code owner} names. */
  static Schedule halve(Hypercube cube, int corner, int blocks, IntUnaryOperator owner) {
    List<Step> steps = new ArrayList<>();
    for (int bit = 1; bit < cube.corners(); bit *= 2) {
      int partner = corner ^ bit;
      int peer = cube.rankAt(partner);
      int[] sent = kept(partner, 2 * bit, blocks, owner);
      int[] received = kept(corner, 2 * bit, blocks, owner);
      steps.add(Step.exchange(peer, sent, peer, received, Merge.inOrder(partner, corner)));
    }
    return new Schedule(blocks, steps);
  }

  private static int[] kept(int corner, int modulus, int blocks, IntUnaryOperator owner) {
    return IntStream.range(0, blocks)
        .filter(block -> owner.applyAsInt(block) % modulus == corner % modulus)
        .toArray();
  }
}
