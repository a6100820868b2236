package io.sparkcollectives.mc2.internal.nearest;

import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.spi.Rank;
import java.util.Iterator;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Searches items that are all on this executor's heap. The executor's tasks share one search. */
public final class LocalSearch implements ExecutorWeights.Held {
  private final SearchSpec spec;
  private final NavigableMap<Long, VectorPage> byFirstId = new TreeMap<>();
  private final List<Supplier<VectorPage>> pages;
  private final int k;
  private final SearchContext context;

  /** The pages may come in any order. */
  public LocalSearch(Rank task, SearchSpec spec, Iterator<byte[]> items) {
    this.spec = spec;
    items.forEachRemaining(
        bytes -> byFirstId.put(new VectorPage(bytes).first(), new VectorPage(bytes)));
    this.pages = byFirstId.values().stream().<Supplier<VectorPage>>map(page -> () -> page).toList();
    this.k =
        (int) Math.min(spec.k(), byFirstId.values().stream().mapToLong(VectorPage::count).sum());
    this.context = task.orFailGang(() -> new SearchContext(task, spec.metric(), true));
  }

  public SearchContext context() {
    return context;
  }

  /** The memory for one query's result while its batch is searched. */
  public long bytesPerQuery() {
    return (long) k * SearchPass.BYTES_PER_MATCH;
  }

  public Matches search(Rank task, VectorPage queries) {
    TopKHeaps best = new TopKHeaps(spec.metric(), queries.count(), k);
    List<PageVector> vectors =
        IntStream.range(0, queries.count()).mapToObj(queries::vector).toList();
    SearchPass.run(task, spec, context, pages, vectors, best);
    best.sort();
    return new Matches(
        best, transform(best.ids().iterator(), id -> byFirstId.floorEntry(id).getValue().row(id)));
  }

  @Override
  public void close() {
    context.close();
  }
}
