package io.sparkcollectives.mc2.internal.search;

import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.mc2.internal.tiles.ExecutorWeights;
import io.sparkcollectives.spi.Rank;
import java.util.Iterator;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Searches items that are all on this executor's heap. Its tasks share it. */
public final class LocalSearch implements ExecutorWeights.Held {
  private final Goal goal;
  private final NavigableMap<Long, Page> byFirstId = new TreeMap<>();
  private final List<Supplier<Page>> pages;
  private final int k;
  private final Index index;

  /** The pages may come in any order. */
  public LocalSearch(Rank task, Goal goal, Iterator<byte[]> items) {
    this.goal = goal;
    items.forEachRemaining(bytes -> byFirstId.put(new Page(bytes).first(), new Page(bytes)));
    this.pages = byFirstId.values().stream().<Supplier<Page>>map(page -> () -> page).toList();
    this.k = (int) Math.min(goal.k(), byFirstId.values().stream().mapToLong(Page::count).sum());
    this.index = task.orFailGang(() -> new Index(task, goal.metric(), true));
  }

  public Index index() {
    return index;
  }

  /** What a query's result takes while its batch is searched. */
  public long bytesPerQuery() {
    return (long) k * Pass.BYTES_PER_MATCH;
  }

  public Matches search(Rank task, Page queries) {
    Best best = new Best(goal.metric(), queries.count(), k);
    List<Vector> vectors = IntStream.range(0, queries.count()).mapToObj(queries::vector).toList();
    Pass.run(task, goal, index, pages, vectors, best);
    best.sort();
    return new Matches(
        best, transform(best.ids().iterator(), id -> byFirstId.floorEntry(id).getValue().row(id)));
  }

  @Override
  public void close() {
    index.close();
  }
}
