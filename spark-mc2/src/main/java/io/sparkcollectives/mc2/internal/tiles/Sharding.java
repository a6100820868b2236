package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import java.io.Serializable;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * How a gang holds the weights of some groups. If there are ranks to spare, every group has several
 * copies: expert {@code copy * groups + g} is a copy of group g.
 *
 * @param ks for each group, the length of x
 * @param ns for each group, the length of y
 * @param banded whether a holder needs only its band of x
 */
public record Sharding(ExpertTeams teams, int[] ks, int[] ns, boolean banded)
    implements Serializable {
  public int groups() {
    return ks.length;
  }

  /** The expert that a rank sends its rows of group 0 to. */
  int firstExpert(int rank) {
    int copies = teams.teamOf().length / groups();
    int[] own = teams.expertsOf(rank);
    return (own.length > 0 ? own[0] / groups() : rank % copies) * groups();
  }

  /** The groups of which the rank holds a band, in ascending order. */
  public int[] groupsOf(int rank) {
    return IntStream.of(teams.expertsOf(rank)).map(expert -> expert % groups()).toArray();
  }

  /** The ranks with a band of any copy of the group. */
  public IntStream holders(int group) {
    return IntStream.iterate(
            group, expert -> expert < teams.teamOf().length, expert -> expert + groups())
        .flatMap(
            expert -> IntStream.range(teams.holders(expert).from(), teams.holders(expert).to()));
  }

  /** The elements of x that a holder needs. */
  public IntRange inputs(int holder, int expert) {
    int k = ks[expert % groups()];
    return banded ? teams.band(holder, k) : new IntRange(0, k);
  }

  public int outputs(int expert) {
    return ns[expert % groups()];
  }

  /** A collective call, which tells all ranks how many rows each has for each expert. */
  public RowCounts exchangeCounts(Communicator comm, SortedRows sorted) {
    int[] mine = new int[teams.teamOf().length];
    System.arraycopy(sorted.byGroup().counts(), 0, mine, firstExpert(comm.rank()), groups());
    return RowCounts.exchange(comm, mine);
  }

  /** The rows per tile, equal on all ranks. Tiles are small, since many are under way at once. */
  public int tileRows(ExpertAssignment assignment, Workspace space) {
    int widest = IntStream.concat(IntStream.of(ks), IntStream.of(ns)).max().orElseThrow();
    return Math.min(
        assignment.tileRows(space, widest), Math.max(32, (1 << 19) / Math.max(1, widest)));
  }

  /** The stage that starts to send a tile's rows to their holders, and then does other work. */
  public TileLoop.Stage<ExpertAssignment.ExchangeTile> dispatch(
      ExpertExchange exchange, SortedRows sorted, Runnable meanwhile) {
    return (tile, slot) -> {
      IntFunction<IntRange> columns = peer -> inputs(peer, tile.experts()[peer]);
      CompletableFuture<?> leaving =
          exchange.dispatch(
              tile,
              slot,
              peer -> columns.apply(peer).count(),
              peer -> (rows, message) -> sorted.gather(rows, columns.apply(peer), message));
      meanwhile.run();
      return leaving;
    };
  }
}
