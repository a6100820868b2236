package io.sparkcollectives.mc2.internal.components;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import java.util.Arrays;
import java.util.stream.IntStream;

/** Disjoint sets of the numbers from 0 on. Each set is known by its lowest number. */
final class UnionFind {
  private int[] parents = {};

  /** Makes room for the numbers below {@code count}, each in a set of its own. */
  void growTo(int count) {
    int before = parents.length;
    if (count > before) {
      parents =
          Arrays.copyOf(
              parents, (int) Math.min(Integer.MAX_VALUE - 8, Math.max(count, before * 5L / 4)));
      IntStream.range(before, parents.length).forEach(number -> parents[number] = number);
    }
  }

  int find(int number) {
    int at = number;
    while (parents[at] != at) {
      parents[at] = parents[parents[at]];
      at = parents[at];
    }
    return at;
  }

  void union(int a, int b) {
    int one = find(a);
    int other = find(b);
    parents[Math.max(one, other)] = Math.min(one, other);
  }

  /**
   * A collective call. Merges the sets of all ranks up a binomial tree, and gives all of them the
   * result.
   */
  void mergeAll(Communicator comm, int count) {
    growTo(count);
    for (int step = 1; step < comm.size(); step *= 2) {
      if (comm.rank() % (2 * step) == step) {
        comm.send(Tensor.of(parents).slice(0, count), comm.rank() - step);
      } else if (comm.rank() % (2 * step) == 0 && comm.rank() + step < comm.size()) {
        int[] theirs = new int[count];
        comm.receive(Tensor.of(theirs), comm.rank() + step);
        IntStream.range(0, count).forEach(number -> union(number, theirs[number]));
      }
    }
    comm.broadcast(Tensor.of(parents).slice(0, count), 0);
  }
}
