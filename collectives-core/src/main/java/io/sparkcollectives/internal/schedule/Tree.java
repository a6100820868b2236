package io.sparkcollectives.internal.schedule;

import io.sparkcollectives.internal.schedule.Step.Merge;
import java.util.ArrayList;
import java.util.List;

/**
 * A binomial tree that keeps rank order for any root: neighbouring runs of 1, 2, 4 ... ranks join,
 * and a run's data is with the root if that is in it, else with its first rank. ceil(log2 p) rounds
 * at most.
 */
final class Tree {
  private Tree() {}

  static Schedule reduce(int rank, int size, int root) {
    return new Schedule(1, climb(rank, size, root, true));
  }

  static Schedule gather(int rank, int size, int root) {
    return new Schedule(size, climb(rank, size, root, false));
  }

  /** Van de Geijn's broadcast for large data. The root has every block, so none is sent to it. */
  static Schedule scatterThenAllGather(int rank, int size, int root) {
    List<Step> ring = new ArrayList<>();
    for (Step step : Ring.allGather(rank, size).steps()) {
      Step.Send send = (rank + 1) % size == root ? null : step.send();
      ring.add(new Step(send, rank == root ? null : step.receive(), List.of()));
    }
    return gather(rank, size, root).reversed().then(new Schedule(size, ring));
  }

  private static List<Step> climb(int rank, int size, int root, boolean reducing) {
    List<Step> steps = new ArrayList<>();
    for (int run = 1; run < size; run *= 2) {
      int mine = rank - rank % run;
      int other = mine ^ run;
      if (other >= size) {
        continue;
      }
      int peer = holder(other, run, root);
      boolean receiving = holder(Math.min(mine, other), 2 * run, root) == rank;
      int first = receiving ? other : mine;
      int[] blocks =
          reducing ? new int[] {0} : Schedule.around(first, Math.min(run, size - first), size);
      if (!receiving) {
        steps.add(Step.send(peer, blocks));
        break;
      }
      steps.add(Step.receive(peer, reducing ? Merge.inOrder(peer, rank) : Merge.OVERWRITE, blocks));
    }
    return steps;
  }

  private static int holder(int first, int length, int root) {
    return first <= root && root < first + length ? root : first;
  }
}
