package io.sparkcollectives.mc2.internal.nearest;

import com.google.common.primitives.Ints;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.function.ObjLongConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Cuts a search into one for each key. A key's items come in long runs, so one walk over the pages
 * finds each key's slices, and no index of the keys is kept.
 */
final class KeyGroups {
  private final SearchJob all;
  private final Conditions conditions;
  private final Map<Object, List<Integer>> queriesByKey = new HashMap<>();
  private final NavigableSet<Long> queryIds = new TreeSet<>();

  /** The page that was read last, as it may have come from disk and serves many keys. */
  private @Nullable VectorPage held;

  private int heldNumber;

  KeyGroups(SearchJob all) {
    this.all = all;
    this.conditions = all.spec().conditions();
    for (int i = 0; i < all.queries().size(); i++) {
      PageVector query = all.queries().get(i);
      queriesByKey.computeIfAbsent(conditions.key(query), unused -> new ArrayList<>()).add(i);
      if (conditions.pairs() != Conditions.PairOrder.ANY) {
        queryIds.add(query.id);
      }
    }
  }

  /** Gives the action the search of each run whose key a query has, with its number of items. */
  void forEach(Rank rank, ObjLongConsumer<SearchJob> action) {
    Object key = null;
    List<Supplier<VectorPage>> slices = new ArrayList<>();
    long items = 0;
    for (int number = 0; number < all.pages().size() && !all.best().isOverfull(); number++) {
      rank.checkAlive();
      VectorPage page = page(number);
      all.spec().checkWidths(all.queries().get(0).width, page.width());
      for (int from = mayMatch(page) ? 0 : page.count(), to; from < page.count(); from = to) {
        Object next = conditions.key(page.vector(from));
        to = endOfKey(page, from, next);
        if (!next.equals(key)) {
          finish(key, slices, items, action);
          key = next;
          slices = new ArrayList<>();
          items = 0;
        }
        slices.add(slice(number, from, to));
        items += to - from;
      }
    }
    finish(key, slices, items, action);
  }

  /** Where a table meets itself, a query's key lies in its own page, or at an end of another. */
  private boolean mayMatch(VectorPage page) {
    return conditions.pairs() == Conditions.PairOrder.ANY
        || queriesByKey.containsKey(conditions.key(page.vector(0)))
        || queriesByKey.containsKey(conditions.key(page.vector(page.count() - 1)))
        || !queryIds.subSet(page.first(), page.first() + page.count()).isEmpty();
  }

  private int endOfKey(VectorPage page, int from, Object key) {
    if (key.equals(conditions.key(page.vector(page.count() - 1)))) {
      return page.count();
    }
    int to = from + 1;
    while (key.equals(conditions.key(page.vector(to)))) {
      to++;
    }
    return to;
  }

  private Supplier<VectorPage> slice(int number, int from, int to) {
    return () -> page(number).slice(from, to);
  }

  private VectorPage page(int number) {
    if (held == null || heldNumber != number) {
      held = all.pages().get(number).get();
      heldNumber = number;
    }
    return held;
  }

  private void finish(
      @Nullable Object key,
      List<Supplier<VectorPage>> slices,
      long items,
      ObjLongConsumer<SearchJob> action) {
    List<Integer> places = queriesByKey.get(key);
    if (places != null) {
      List<PageVector> queries = places.stream().map(all.queries()::get).toList();
      action.accept(
          new SearchJob(all.spec(), slices, queries, Ints.toArray(places), all.best()), items);
    }
  }
}
