package io.sparkcollectives.internal.schedule;

import io.sparkcollectives.Algorithm;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * Hierarchical schedules, which cross the network once per host. A host's ranks send their data to
 * a leader, the leaders run an ordinary schedule, and each leader passes the result to its host's
 * ranks. Reduces out of rank order.
 */
public final class HostSchedules {
  private static final Set<Collective> SERVED =
      EnumSet.of(
          Collective.ALL_REDUCE,
          Collective.REDUCE_SCATTER,
          Collective.ALL_GATHER,
          Collective.BROADCAST,
          Collective.REDUCE);

  private final int size;
  private final int[] hostOf;
  private final int[][] ranksOn;

  /** Ranks with equal {@code machines} share a host. */
  public HostSchedules(long[] machines) {
    List<Long> distinct = Arrays.stream(machines).boxed().distinct().toList();
    size = machines.length;
    hostOf = Arrays.stream(machines).mapToInt(distinct::indexOf).toArray();
    ranksOn = new int[distinct.size()][];
    Arrays.setAll(
        ranksOn, host -> IntStream.range(0, size).filter(rank -> hostOf[rank] == host).toArray());
  }

  public int count() {
    return ranksOn.length;
  }

  /** Whether a hierarchy helps: there are several hosts, and some have several ranks. */
  public boolean helpsWith(Collective collective) {
    return 1 < count() && count() < size && SERVED.contains(collective);
  }

  /** Builds a rank's schedule around the leaders' algorithm. The root, if any, leads its host. */
  public Schedule build(AlgorithmTable.AlgorithmRow amongLeaders, int rank, int root) {
    Collective collective = amongLeaders.collective();
    int[] neighbours = ranksOn[hostOf[rank]];
    int local = Arrays.binarySearch(neighbours, rank);
    int leader = Arrays.binarySearch(neighbours, leaderOf(hostOf[rank], root));
    Schedule inner =
        amongLeaders.builder().build(hostOf[rank], count(), root < 0 ? -1 : hostOf[root]);
    boolean byRank = collective == Collective.REDUCE_SCATTER || collective == Collective.ALL_GATHER;
    int blocks = byRank ? size : inner.blocks();
    int[] all = Schedule.around(0, blocks, blocks);
    IntUnaryOperator onHost = peer -> neighbours[peer];
    IntUnaryOperator leaders = host -> leaderOf(host, root);
    Schedule reduce =
        BinomialTree.reduce(local, neighbours.length, leader)
            .renumbered(blocks, onHost, block -> all);
    Schedule gather =
        BinomialTree.gather(local, neighbours.length, leader)
            .renumbered(blocks, onHost, block -> new int[] {neighbours[block]});
    Schedule across =
        local == leader
            ? inner.renumbered(
                blocks, leaders, block -> byRank ? ranksOn[block] : new int[] {block})
            : new Schedule(blocks, List.of());
    return switch (collective) {
      case ALL_REDUCE -> reduce.then(across).then(reduce.reversed());
      case REDUCE_SCATTER -> reduce.then(across).then(gather.reversed());
      case ALL_GATHER -> gather.then(across).then(reduce.reversed());
      case BROADCAST -> across.then(reduce.reversed());
      default -> reduce.then(across);
    };
  }

  private int leaderOf(int host, int root) {
    return root >= 0 && hostOf[root] == host ? root : ranksOn[host][0];
  }

  /** Selects the leaders' algorithm, but never ALL_GATHER, whose blocks are numbered otherwise. */
  public AlgorithmTable.AlgorithmRow select(Collective collective, long bytes) {
    AlgorithmTable.AlgorithmRow entry =
        AlgorithmTable.select("", collective, Algorithm.AUTO, count(), bytes, false, true);
    return entry.algorithm() == Algorithm.ALL_GATHER
        ? AlgorithmTable.select(
            "", collective, Algorithm.RECURSIVE_DOUBLING, count(), bytes, false, true)
        : entry;
  }
}
