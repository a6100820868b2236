package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.tiles.ExpertTeams;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Packs groups of weights onto the ranks of a gang.
 *
 * @param bytes the size of each group, once it is prepared
 */
record GroupPacking(Layout wanted, MemoryLimits memory, long[] bytes) {
  /** AUTO keeps groups whole if they fit that way, and else splits every group over all ranks. */
  Layout layout(int ranks) {
    if (wanted != Layout.AUTO) {
      return wanted;
    }
    return byGroup(ranks, memory.perRank(ranks)).isPresent() ? Layout.BY_GROUP : Layout.SPLIT;
  }

  ExpertTeams teams(int ranks) {
    if (layout(ranks) == Layout.SPLIT) {
      return ExpertTeams.of(ranks, ranks, new int[bytes.length]);
    }
    // If the user insists on BY_GROUP, raise each rank's limit until the groups fit.
    return LongStream.iterate(memory.perRank(ranks), limit -> limit + limit / 16 + 1)
        .mapToObj(limit -> byGroup(ranks, limit))
        .flatMap(Optional::stream)
        .findFirst()
        .orElseThrow();
  }

  /** A large group gets a team of its own. Each small group goes to the least loaded rank. */
  private Optional<ExpertTeams> byGroup(int ranks, long limit) {
    List<Integer> teamSizes = new ArrayList<>();
    int[] teamOf = new int[bytes.length];
    List<Integer> small = new ArrayList<>();
    long usedRanks = 0;
    for (int g = 0; g < bytes.length; g++) {
      long needed = (bytes[g] + limit - 1) / limit;
      if (needed > 1) {
        teamOf[g] = teamSizes.size();
        teamSizes.add((int) Math.min(needed, ranks));
        usedRanks += needed;
      } else {
        small.add(g);
      }
    }
    if (usedRanks + Math.min(1, small.size()) > ranks) {
      return Optional.empty();
    }
    long[] loads = new long[(int) Math.min(small.size(), ranks - usedRanks)];
    PriorityQueue<Integer> byLoad =
        new PriorityQueue<>(Comparator.<Integer>comparingLong(i -> loads[i]).thenComparing(i -> i));
    IntStream.range(0, loads.length).forEach(byLoad::add);
    small.sort(Comparator.comparingLong(g -> -bytes[g]));
    for (int g : small) {
      int lightest = byLoad.remove();
      teamOf[g] = teamSizes.size() + lightest;
      loads[lightest] += bytes[g];
      byLoad.add(lightest);
    }
    teamSizes.addAll(Collections.nCopies(loads.length, 1));
    return LongStream.of(loads).anyMatch(load -> load > limit)
        ? Optional.empty()
        : Optional.of(repeated(teamSizes, teamOf, ranks));
  }

  /** Spare ranks hold further copies of the groups, so that few groups still use a large gang. */
  private static ExpertTeams repeated(List<Integer> sizes, int[] teamOf, int ranks) {
    int used = sizes.stream().mapToInt(size -> size).sum();
    int copies = ranks / used;
    int[] starts = new int[1 + copies * sizes.size() + ranks % used];
    for (int team = 0; team < starts.length - 1; team++) {
      starts[team + 1] =
          starts[team] + (team < copies * sizes.size() ? sizes.get(team % sizes.size()) : 1);
    }
    return new ExpertTeams(
        starts,
        IntStream.range(0, copies * teamOf.length)
            .map(e -> e / teamOf.length * sizes.size() + teamOf[e % teamOf.length])
            .toArray());
  }
}
