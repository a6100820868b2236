package io.sparkcollectives.mc2;

import static org.assertj.core.api.Assertions.assertThat;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.mc2.internal.nearest.Matches;
import io.sparkcollectives.mc2.internal.nearest.RingSearch;
import io.sparkcollectives.mc2.internal.nearest.SearchContext;
import io.sparkcollectives.mc2.internal.nearest.SearchSpec;
import io.sparkcollectives.mc2.internal.nearest.ShardedItems;
import io.sparkcollectives.mc2.internal.nearest.VectorPage;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** Runs what Mc2.nearest runs on each rank, on plain arrays. */
final class Searches {
  record Match(long item, double score) {}

  /** {@code precision} is the one that the search has ended in. */
  record Found(List<List<Match>> matches, String engine, ElementType precision) {}

  private Searches() {}

  static double norm(double[] vector) {
    double squares = 0;
    for (double value : vector) {
      squares += value * value;
    }
    return Math.sqrt(squares);
  }

  /** A vector's row is its id. */
  static List<byte[]> pages(List<double[]> vectors, long firstId, int perPage) {
    boolean floats =
        vectors.stream().flatMapToDouble(DoubleStream::of).allMatch(x -> (float) x == x);
    ElementType type = floats ? ElementType.FLOAT32 : ElementType.FLOAT64;
    VectorPage.PageWriter writer = new VectorPage.PageWriter(type, firstId);
    List<byte[]> pages = new ArrayList<>();
    for (int i = 0; i < vectors.size(); i++) {
      double[] vector = vectors.get(i);
      writer
          .add(Span.of(Tensor.of(vector).to(type)), norm(vector), Long.BYTES, -1, null)
          .putLong(firstId + i);
      if (writer.count() == perPage || i == vectors.size() - 1) {
        pages.add(writer.finish());
      }
    }
    return pages;
  }

  /** A collective call, with this rank's own queries and items. */
  static Found inRing(
      Communicator comm, Metric metric, int k, List<double[]> queries, List<byte[]> items) {
    try (SearchContext context = new SearchContext(Rank.of(comm), metric, false)) {
      ShardedItems shard = new ShardedItems(comm, items.iterator(), page -> () -> page);
      RingSearch search = new RingSearch(comm, new SearchSpec(metric, k, "q", "v"), context, shard);
      byte[] own = queries.isEmpty() ? new byte[0] : pages(queries, 0, queries.size()).get(0);
      // Some values of k fetch the rows in many pieces, and some in one.
      Matches matches = search.search(search.send(own).join(), 1L << (9 + k % 16)).next();
      return new Found(
          list(matches, queries.size()), context.device().engine(), context.device().inputType());
    }
  }

  static List<List<Match>> list(Matches matches, int queries) {
    List<List<Match>> all =
        IntStream.range(0, queries)
            .mapToObj(
                query ->
                    IntStream.range(0, matches.best().count(query))
                        .mapToObj(
                            place ->
                                new Match(
                                    matches.rows().next().getLong(0),
                                    matches.best().score(query, place)))
                        .toList())
            .toList();
    assertThat(matches.rows().hasNext()).isFalse();
    return all;
  }
}
