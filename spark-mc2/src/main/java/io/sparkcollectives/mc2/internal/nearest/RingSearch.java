package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.Algorithm;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.Iterator;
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
    return spec.plannedMatches(items.count())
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
   * A collective call, which ends a round. Gives the matches of this rank's page. Reading them
   * makes collective calls, so every rank must read them to the end.
   *
   * @param rowBytes how much of the winners' rows it fetches at once
   */
  public Iterator<Matches> search(List<Tensor> arrived, long rowBytes) {
    List<PageVector> queries = new ArrayList<>();
    int[] starts = new int[comm.size() + 1];
    for (int rank = 0; rank < comm.size(); rank++) {
      if (arrived.get(rank).size() > 0) {
        VectorPage page = new VectorPage((byte[]) Span.of(arrived.get(rank)).compactArray());
        IntStream.range(0, page.count()).forEach(i -> queries.add(page.vector(i)));
      }
      starts[rank + 1] = queries.size();
    }
    return BoundedRanges.of(
        Rank.of(comm),
        spec,
        queries.size(),
        (from, to, limit) -> {
          TopKHeaps local = best(to - from, items.ownCount(), limit);
          SearchJob.run(Rank.of(comm), spec, context, pages, queries.subList(from, to), local);
          int[] cuts =
              IntStream.of(starts)
                  .map(start -> Math.max(from, Math.min(to, start)) - from)
                  .toArray();
          int first = Math.max(0, from - starts[comm.rank()]);
          return new BoundedRanges.RangeResult(
              comm.sum(local.total()), () -> merge(local, cuts, first, rowBytes));
        });
  }

  /**
   * Sends each query's best items here to its own rank.
   *
   * @param cuts where each rank's queries start in {@code local}, and last their number
   * @param first the place of this rank's first one in its page
   */
  private Matches merge(TopKHeaps local, int[] cuts, int first, long rowBytes) {
    int own = cuts[comm.rank() + 1] - cuts[comm.rank()];
    TopKHeaps merged = best(own, items.count(), Long.MAX_VALUE);
    List<Tensor> candidates =
        IntStream.range(0, comm.size())
            .mapToObj(rank -> candidates(local, cuts[rank], cuts[rank + 1]))
            .toList();
    for (Tensor each : comm.allToAllV(candidates)) {
      long[] values = each.toLongArray();
      for (int at = 0; at < values.length; at += CANDIDATE_LONGS) {
        merged.offer((int) values[at], Double.longBitsToDouble(values[at + 1]), values[at + 2]);
      }
    }
    merged.sort();
    return new Matches(
        first, first + own, merged, new RowFetch(comm, items).rows(merged.ids(), rowBytes));
  }

  private TopKHeaps best(int queries, long items, long limit) {
    return new TopKHeaps(spec.metric(), queries, (int) Math.min(spec.k(), items), limit);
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
