package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.spi.Rank;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * Queries and the items that they are to meet.
 *
 * @param pages none of them empty
 * @param places each query's number in {@code best}
 */
record SearchJob(
    SearchSpec spec,
    List<Supplier<VectorPage>> pages,
    List<PageVector> queries,
    int[] places,
    TopKHeaps best) {
  /** Below so many multiplications, scoring every pair is faster than setting a matmul up. */
  private static final long LEAST_FOR_MATMUL = 300_000;

  /** Offers {@code best} every item that may belong there. */
  static void run(
      Rank rank,
      SearchSpec spec,
      SearchContext context,
      List<Supplier<VectorPage>> pages,
      List<PageVector> queries,
      TopKHeaps best) {
    if (queries.isEmpty() || pages.isEmpty()) {
      return;
    }
    int width = pages.get(0).get().width();
    queries.forEach(query -> spec.checkWidths(query.width, width));
    ScoreBounds bounds = context.bounds(pages);
    SearchJob all =
        new SearchJob(spec, pages, queries, IntStream.range(0, queries.size()).toArray(), best);
    if (spec.conditions().keys() == 0) {
      SearchPass.run(rank, context, bounds, all);
      return;
    }
    new KeyGroups(all)
        .forEach(
            rank,
            (group, items) -> {
              if (items * group.queries.size() * width < LEAST_FOR_MATMUL
                  || items <= 2 * spec.plannedMatches(items)) {
                group.scoreEveryPair();
              } else {
                SearchPass.run(rank, context, bounds, group);
              }
            });
  }

  private void scoreEveryPair() {
    for (Supplier<VectorPage> stored : pages) {
      VectorPage page = stored.get();
      for (int i = 0; i < page.count(); i++) {
        PageVector item = page.vector(i);
        for (int query = 0; query < places.length; query++) {
          if (spec.conditions().allows(queries.get(query), item)) {
            offer(query, item);
          }
        }
      }
    }
  }

  void offer(int query, PageVector item) {
    spec.offer(queries.get(query), item, best, places[query]);
  }
}
