package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.internal.tiles.Teams;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.sql.SparkSession;

/**
 * Chooses where one query keeps its weights.
 *
 * @param bytes of each group, once prepared
 * @param loadable whether all weights can be brought to every executor
 */
record LayoutChoice(
    Layout wanted, GangRequest request, Capacity capacity, long[] bytes, boolean loadable) {
  /** Refuses a layout that contradicts the call's ranks or mesh. */
  static void check(Layout layout, GangRequest request, boolean mesh) {
    require(
        !mesh || layout == Layout.AUTO,
        "layout is %s, but a mesh is given; expected one of the two.",
        layout);
    require(
        layout != Layout.REPLICATED || request.ranks() == 0,
        "layout is REPLICATED, which runs no gang, but ranks is %d; expected one of the two.",
        request.ranks());
  }

  /** Whether the call runs a gang, whatever the size of its weights. */
  static boolean needsGang(Layout layout, GangRequest request) {
    return layout == Layout.AUTO
        ? request.ranks() > 0 || request.isTraced()
        : layout != Layout.REPLICATED;
  }

  long total() {
    return LongStream.of(bytes).sum();
  }

  boolean replicates() {
    return wanted == Layout.REPLICATED
        || (!needsGang(wanted, request) && loadable && total() <= capacity.budget().bytes());
  }

  /** For a plan, before a query has counted its partitions and the cluster's slots. */
  Layout expected(SparkSession session) {
    return replicates()
        ? Layout.REPLICATED
        : inGang(
            request.ranks() > 0 ? request.ranks() : session.sparkContext().defaultParallelism());
  }

  Layout inGang(int ranks) {
    return wanted != Layout.AUTO
        ? wanted
        : byGroup(ranks, capacity.perRank(ranks)).isPresent() ? Layout.BY_GROUP : Layout.SPLIT;
  }

  Teams teams(int ranks) {
    if (inGang(ranks) == Layout.SPLIT) {
      return Teams.of(ranks, ranks, new int[bytes.length]);
    }
    // If the user insists, the ranks hold as much more as they must.
    return LongStream.iterate(capacity.perRank(ranks), room -> room + room / 16 + 1)
        .mapToObj(room -> byGroup(ranks, room))
        .flatMap(Optional::stream)
        .findFirst()
        .orElseThrow();
  }

  /** A large group has a team of its own. Each small one goes to the rank that has least so far. */
  private Optional<Teams> byGroup(int ranks, long room) {
    List<Integer> sizes = new ArrayList<>();
    int[] teamOf = new int[bytes.length];
    List<Integer> small = new ArrayList<>();
    long taken = 0;
    for (int g = 0; g < bytes.length; g++) {
      long needed = (bytes[g] + room - 1) / room;
      if (needed > 1) {
        teamOf[g] = sizes.size();
        sizes.add((int) Math.min(needed, ranks));
        taken += needed;
      } else {
        small.add(g);
      }
    }
    if (taken + Math.min(1, small.size()) > ranks) {
      return Optional.empty();
    }
    long[] loads = new long[(int) Math.min(small.size(), ranks - taken)];
    PriorityQueue<Integer> least =
        new PriorityQueue<>(Comparator.<Integer>comparingLong(i -> loads[i]).thenComparing(i -> i));
    IntStream.range(0, loads.length).forEach(least::add);
    small.sort(Comparator.comparingLong(g -> -bytes[g]));
    for (int g : small) {
      int single = least.remove();
      teamOf[g] = sizes.size() + single;
      loads[single] += bytes[g];
      least.add(single);
    }
    sizes.addAll(Collections.nCopies(loads.length, 1));
    return LongStream.of(loads).anyMatch(load -> load > room)
        ? Optional.empty()
        : Optional.of(repeated(sizes, teamOf, ranks));
  }

  /** Ranks that are left over hold further copies, so that few groups still use a large gang. */
  private static Teams repeated(List<Integer> sizes, int[] teamOf, int ranks) {
    int used = sizes.stream().mapToInt(size -> size).sum();
    int copies = ranks / used;
    List<Integer> starts = new ArrayList<>(List.of(0));
    Collections.nCopies(copies, sizes)
        .forEach(copy -> copy.forEach(size -> starts.add(starts.get(starts.size() - 1) + size)));
    IntStream.rangeClosed(copies * used + 1, ranks).forEach(starts::add);
    return new Teams(
        starts.stream().mapToInt(start -> start).toArray(),
        IntStream.range(0, copies * teamOf.length)
            .map(e -> e / teamOf.length * sizes.size() + teamOf[e % teamOf.length])
            .toArray());
  }
}
