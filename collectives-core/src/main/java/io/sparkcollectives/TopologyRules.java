package io.sparkcollectives;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.util.Checks;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/** Checks that a user's successors and steps form a valid {@link Topology}. */
final class TopologyRules {
  private TopologyRules() {}

  /** Returns the root, or throws an error that names the ranks that break a rule. */
  static int check(int[] successor, int[] step) {
    int size = successor.length;
    require(
        step.length == size,
        "A topology needs one step for each successor; found %d successors and %d steps.",
        size,
        step.length);
    for (int rank = 0; rank < size; rank++) {
      if (successor[rank] < -1 || successor[rank] >= size) {
        throw Checks.badArgument(
            "The successor of rank %d is %d, which is out of range; expected 0 to %d, or -1 for the root.",
            rank, successor[rank], size - 1);
      }
    }
    List<Integer> roots = IntStream.range(0, size).filter(r -> successor[r] == -1).boxed().toList();
    require(roots.size() <= 1, "The topology has several roots, ranks %s; expected one.", roots);
    List<Integer> cycle = cycle(successor);
    require(
        !roots.isEmpty(),
        "The topology has no root: no successor is -1, and ranks %s form a cycle.",
        cycle);
    require(cycle.isEmpty(), "Ranks %s form a cycle and never reach the root.", cycle);
    for (int rank = 0; rank < size; rank++) {
      int next = successor[rank];
      if (next != -1 && successor[next] != -1 && step[rank] >= step[next]) {
        throw Checks.badArgument(
            "Steps must increase towards the root, but rank %d sends at step %d to rank %d, which sends at step %d.",
            rank, step[rank], next, step[next]);
      }
    }
    return roots.get(0);
  }

  private static List<Integer> cycle(int[] successor) {
    boolean[] reachesRoot = new boolean[successor.length];
    for (int start = 0; start < successor.length; start++) {
      Set<Integer> path = new LinkedHashSet<>();
      for (int rank = start; rank != -1 && !reachesRoot[rank]; rank = successor[rank]) {
        if (!path.add(rank)) {
          List<Integer> ranks = List.copyOf(path);
          return ranks.subList(ranks.indexOf(rank), ranks.size());
        }
      }
      path.forEach(rank -> reachesRoot[rank] = true);
    }
    return List.of();
  }
}
