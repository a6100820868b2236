package io.sparkcollectives.mc2.internal.nearest;

import static com.google.common.collect.Iterators.transform;

import com.google.common.collect.Lists;
import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.spi.Rank;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Searches items that are all on this executor's heap. The executor's tasks share one search. */
public final class LocalSearch implements ExecutorWeights.Held {
  private final SearchSpec spec;
  private final NavigableMap<Long, VectorPage> byFirstId = new TreeMap<>();
  private final List<Supplier<VectorPage>> pages;
  private final long items;
  private final SearchContext context;

  /** The pages may come in any order. */
  public LocalSearch(Rank task, SearchSpec spec, Iterator<byte[]> stored) {
    this.spec = spec;
    List<byte[]> arrived = Lists.newArrayList(stored);
    arrived.sort(Comparator.comparingLong(bytes -> new VectorPage(bytes).first()));
    KeyOrder.of(arrived.iterator(), spec.conditions(), Long.MAX_VALUE)
        .forEachRemaining(
            bytes -> byFirstId.put(new VectorPage(bytes).first(), new VectorPage(bytes)));
    this.pages = byFirstId.values().stream().<Supplier<VectorPage>>map(page -> () -> page).toList();
    this.items = byFirstId.values().stream().mapToLong(VectorPage::count).sum();
    this.context = task.orFailGang(() -> new SearchContext(task, spec.metric(), true));
  }

  public SearchContext context() {
    return context;
  }

  /** The memory for one query's result while its batch is searched. */
  public long bytesPerQuery() {
    return spec.plannedMatches(items) * SearchPass.BYTES_PER_MATCH;
  }

  List<Supplier<VectorPage>> pages() {
    return pages;
  }

  public Iterator<Matches> search(Rank task, VectorPage queries) {
    return BoundedRanges.of(
        task,
        spec,
        queries.count(),
        (from, to, limit) -> {
          TopKHeaps best =
              new TopKHeaps(spec.metric(), to - from, (int) Math.min(spec.k(), items), limit);
          SearchJob.run(
              task,
              spec,
              context,
              pages,
              IntStream.range(from, to).mapToObj(queries::vector).toList(),
              best);
          return new BoundedRanges.RangeResult(best.total(), () -> matches(from, to, best));
        });
  }

  private Matches matches(int from, int to, TopKHeaps best) {
    best.sort();
    return new Matches(
        from,
        to,
        best,
        transform(
            LongStream.of(best.ids()).iterator(),
            id -> byFirstId.floorEntry(id).getValue().row(id)));
  }

  @Override
  public void close() {
    context.close();
  }
}
