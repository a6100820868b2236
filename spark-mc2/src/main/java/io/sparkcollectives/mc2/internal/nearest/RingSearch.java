package io.sparkcollectives.mc2.internal.nearest;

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
 * Searches items that are sharded over a gang, in rounds. Every rank's page of queries passes round
 * the ring while the ranks multiply the pages of the round before. A rank reads its shard once per
 * round, since the shard may be on disk. A query's own rank merges the ranks' best items, and
 * fetches the winners' rows.
 */
public final class RingSearch {
  /** A candidate travels as its query, its score and its id. */
  private static final int CANDIDATE_LONGS = 3;

  /** The memory for a winner's id and its row's length, here and in transit. */
  private static final int FETCH_BYTES = 128;

  private final Communicator comm;
  private final SearchSpec spec;
  private final SearchContext context;
  private final ShardedItems items;
  private final List<Supplier<VectorPage>> pages;

  public RingSearch(Communicator comm, SearchSpec spec, SearchContext context, ShardedItems items) {
    this.comm = comm;
    this.spec = spec;
    this.context = context;
    this.items = items;
    this.pages = items.pages();
  }

  /** The most memory that the result of any rank's query takes here, during its round. */
  public long bytesPerQuery() {
    return Math.min(spec.k(), items.count())
        * (SearchPass.BYTES_PER_MATCH + (long) CANDIDATE_LONGS * Long.BYTES + FETCH_BYTES);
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
    List<PageVector> queries = new ArrayList<>();
    int[] starts = new int[comm.size() + 1];
    for (int rank = 0; rank < comm.size(); rank++) {
      if (arrived.get(rank).size() > 0) {
        VectorPage page = new VectorPage((byte[]) Span.of(arrived.get(rank)).compactArray());
        IntStream.range(0, page.count()).forEach(i -> queries.add(page.vector(i)));
      }
      starts[rank + 1] = queries.size();
    }
    TopKHeaps local = best(queries.size(), items.ownCount());
    SearchPass.run(Rank.of(comm), spec, context, pages, queries, local);
    TopKHeaps merged = best(starts[comm.rank() + 1] - starts[comm.rank()], items.count());
    List<Tensor> candidates =
        IntStream.range(0, comm.size())
            .mapToObj(rank -> candidates(local, starts[rank], starts[rank + 1]))
            .toList();
    for (Tensor each : comm.allToAllV(candidates)) {
      long[] values = each.toLongArray();
      for (int at = 0; at < values.length; at += CANDIDATE_LONGS) {
        merged.offer((int) values[at], Double.longBitsToDouble(values[at + 1]), values[at + 2]);
      }
    }
    merged.sort();
    return new Matches(merged, new RowFetch(comm, items).rows(merged.ids().toArray(), rowBytes));
  }

  private TopKHeaps best(int queries, long items) {
    return new TopKHeaps(spec.metric(), queries, (int) Math.min(spec.k(), items));
  }

  private static Tensor candidates(TopKHeaps best, int from, int to) {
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
