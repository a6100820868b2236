package io.sparkcollectives.mc2.internal.nearest;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.spi.Rank;
import java.util.Iterator;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Searches a batch of queries in ranges whose matches fit into memory. With a k the batch has been
 * sized for them, and is one range. Without one, a range that finds too many is given up for a
 * shorter one.
 */
final class BoundedRanges implements Generator<Matches> {
  /** What a range of queries has found, and how many matches that is on all ranks. */
  record RangeResult(long total, Supplier<Matches> matches) {}

  interface RangeSearch {
    /** May stop as soon as it has more than {@code limit} matches. */
    RangeResult search(int from, int to, long limit);
  }

  private final int queries;
  private final long limit;
  private final RangeSearch search;
  private int next;
  private int size;

  private BoundedRanges(int queries, long limit, RangeSearch search) {
    this.queries = queries;
    this.limit = limit;
    this.search = search;
    this.size = queries;
  }

  static Iterator<Matches> of(Rank rank, SearchSpec spec, int queries, RangeSearch search) {
    long limit =
        spec.k() == SearchSpec.UNLIMITED
            ? rank.settings().get(NearestSettings.MAX_MATCHES)
            : Long.MAX_VALUE;
    return Generator.iterator(new BoundedRanges(queries, limit, search));
  }

  @Override
  public @Nullable Matches next() {
    while (next < queries) {
      size = Math.min(size, queries - next);
      // Only a query that cannot do with less gets all of the limit.
      long allowed = size == 1 ? limit : limit / 4;
      RangeResult found = search.search(next, next + size, allowed);
      if (found.total() <= allowed) {
        next += size;
        size = found.total() < limit / 16 ? 2 * size : size;
        return found.matches().get();
      }
      require(
          size > 1,
          "A vector has more than %,d matches within the threshold; expected no more. Narrow the threshold, or keep the k best.",
          limit);
      size = (size + 3) / 4;
    }
    return null;
  }
}
