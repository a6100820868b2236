package io.sparkcollectives.mc2.internal.search;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * Searches items that a gang shares, in rounds. Every rank's page of queries passes round the ring,
 * while the ranks multiply those of the round before. Each rank takes all of a round's queries
 * through its share in one pass, since the share may lie on disk. A query's own rank merges their
 * best, and fetches the rows of the winners.
 */
public final class RingSearch {
  /** A candidate travels as its query, its score and its id. */
  private static final int CANDIDATE_LONGS = 3;

  /** A winner's id and its row's length, here and on their way. */
  private static final int FETCH_BYTES = 128;

  private final Communicator comm;
  private final Goal goal;
  private final Index index;
  private final Shares shares;
  private final List<Supplier<Page>> pages;

  public RingSearch(Communicator comm, Goal goal, Index index, Shares shares) {
    this.comm = comm;
    this.goal = goal;
    this.index = index;
    this.shares = shares;
    this.pages = shares.pages();
  }

  /** What the result of a query of any rank may take here, while its round is searched. */
  public long bytesPerQuery() {
    return Math.min(goal.k(), shares.count())
        * (Pass.BYTES_PER_MATCH + (long) CANDIDATE_LONGS * Long.BYTES + FETCH_BYTES);
  }

  /**
   * A collective call, which starts a round.
   *
   * @param queries a page, or no bytes if this rank has no more
   */
  public CompletableFuture<List<Tensor>> send(byte[] queries) {
    return comm.using(Algorithm.RING).async().allGatherV(Tensor.of(queries));
  }

  /**
   * A collective call, which ends a round. Gives the matches of this rank's page.
   *
   * @param rowBytes how much of the winners' rows it fetches at once
   */
  public Matches search(List<Tensor> arrived, long rowBytes) {
    List<Vector> queries = new ArrayList<>();
    int[] starts = new int[comm.size() + 1];
    for (int rank = 0; rank < comm.size(); rank++) {
      if (arrived.get(rank).size() > 0) {
        Page page = new Page((byte[]) Span.of(arrived.get(rank)).compactArray());
        IntStream.range(0, page.count()).forEach(i -> queries.add(page.vector(i)));
      }
      starts[rank + 1] = queries.size();
    }
    Best here = best(queries.size(), shares.ownCount());
    Pass.run(Rank.of(comm), goal, index, pages, queries, here);
    Best merged = best(starts[comm.rank() + 1] - starts[comm.rank()], shares.count());
    List<Tensor> candidates =
        IntStream.range(0, comm.size())
            .mapToObj(rank -> candidates(here, starts[rank], starts[rank + 1]))
            .toList();
    for (Tensor each : comm.allToAllV(candidates)) {
      long[] values = each.toLongArray();
      for (int at = 0; at < values.length; at += CANDIDATE_LONGS) {
        merged.offer((int) values[at], Double.longBitsToDouble(values[at + 1]), values[at + 2]);
      }
    }
    merged.sort();
    return new Matches(merged, new RowFetch(comm, shares).rows(merged.ids().toArray(), rowBytes));
  }

  private Best best(int queries, long items) {
    return new Best(goal.metric(), queries, (int) Math.min(goal.k(), items));
  }

  private static Tensor candidates(Best best, int from, int to) {
    long[] values = new long[CANDIDATE_LONGS * IntStream.range(from, to).map(best::count).sum()];
    int at = 0;
    for (int query = from; query < to; query++) {
      for (int place = 0; place < best.count(query); place++) {
        values[at++] = (long) query - from;
        values[at++] = Double.doubleToLongBits(best.score(query, place));
        values[at++] = best.id(query, place);
      }
    }
    return Tensor.of(values);
  }
}
