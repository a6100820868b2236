package io.sparkcollectives.internal.schedule;

import io.sparkcollectives.internal.schedule.Step.Merge;
import java.util.ArrayList;
import java.util.List;

/**
 * A binomial tree that keeps rank order for any root. Neighbouring runs of 1, 2, 4 ... ranks merge.
 * A run's data is at the root if the run has it, else at its first rank. At most ceil(log2 p)
 * rounds.
 */
final class BinomialTree {
  private BinomialTree() {}

  static Schedule reduce(int rank, int size, int root) {
    return new Schedule(1, towardsRoot(rank, size, root, true));
  }

  static Schedule gather(int rank, int size, int root) {
    return new Schedule(size, towardsRoot(rank, size, root, false));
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

  private static List<Step> towardsRoot(int rank, int size, int root, boolean reducing) {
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
