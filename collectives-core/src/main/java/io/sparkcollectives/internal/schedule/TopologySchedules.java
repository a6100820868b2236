package io.sparkcollectives.internal.schedule;

import io.sparkcollectives.Topology;
import io.sparkcollectives.internal.schedule.Step.Merge;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Fingerprint;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Reduction over any logical topology, after Xiong Yuqing: a rank combines what its predecessors
 * send, step by step and in rank order within a step, and then sends the result to its successor.
 */
public final class TopologySchedules {
  private TopologySchedules() {}

  public static Schedule broadcast(Topology topology, int rank) {
    return reduce(topology, rank, true).reversed();
  }

  /** Refuses a reducer that is not commutative where the topology would reorder it. */
  public static Schedule reduce(Topology topology, int rank, boolean commutative) {
    List<Integer> senders = senders(topology, commutative);
    if (!commutative) {
      checkRankOrder(topology, senders);
    }
    List<Step> steps = new ArrayList<>();
    for (int sender : senders) {
      if (topology.successor(sender) == rank) {
        steps.add(Step.receive(sender, Merge.inOrder(sender, rank), 0));
      }
    }
    if (rank != topology.root()) {
      steps.add(Step.send(topology.successor(rank), 0));
    }
    return new Schedule(1, steps);
  }

  /** To keep rank order a partial result must grow outwards, so the nearest sender goes first. */
  private static List<Integer> senders(Topology topology, boolean commutative) {
    Comparator<Integer> order =
        Comparator.<Integer>comparingInt(topology::step)
            .thenComparingInt(r -> commutative ? r : Math.abs(r - topology.successor(r)));
    return IntStream.range(0, topology.size())
        .filter(r -> r != topology.root())
        .boxed()
        .sorted(order)
        .toList();
  }

  private static void checkRankOrder(Topology topology, List<Integer> senders) {
    int[] first = IntStream.range(0, topology.size()).toArray();
    int[] last = first.clone();
    for (int from : senders) {
      int to = topology.successor(from);
      if (last[from] + 1 != first[to] && last[to] + 1 != first[from]) {
        throw Checks.badArgument(
            "This topology would reorder a reducer that is not commutative: rank %d sends ranks %d"
                + " to %d to rank %d, which holds ranks %d to %d. Those that serve join only neighbouring"
                + " runs of ranks: a star, a chain or k-nomial tree with root 0, and reduce(data, op, root).",
            from, first[from], last[from], to, first[to], last[to]);
      }
      first[to] = Math.min(first[to], first[from]);
      last[to] = Math.max(last[to], last[from]);
    }
  }

  public static long fingerprint(Topology topology) {
    long hash = 0;
    for (int rank = 0; rank < topology.size(); rank++) {
      int step = rank == topology.root() ? 0 : topology.step(rank);
      hash = Fingerprint.mix(Fingerprint.mix(hash, topology.successor(rank)), step);
    }
    return hash;
  }
}
