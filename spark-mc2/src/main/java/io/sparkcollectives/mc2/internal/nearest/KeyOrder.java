package io.sparkcollectives.mc2.internal.nearest;

import static com.google.common.collect.Iterators.concat;

import io.sparkcollectives.internal.util.Generator;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Rewrites pages so that the items of a key follow each other, in their order. That saves Spark a
 * shuffle and a sort.
 */
final class KeyOrder implements Generator<byte[]> {
  private final List<VectorPage> pages;
  private final int[] starts;
  private final VectorPage.PageWriter writer;

  /** Each item's number among all items, below the number of its key. */
  private final long[] order;

  private int next;

  private KeyOrder(List<VectorPage> pages, Conditions conditions) {
    this.pages = pages;
    this.writer = new VectorPage.PageWriter(pages.get(0).type(), pages.get(0).first());
    this.starts = new int[pages.size()];
    this.order = new long[pages.stream().mapToInt(VectorPage::count).sum()];
    Map<Object, Integer> keys = new HashMap<>();
    for (int page = 0, number = 0; page < starts.length; page++) {
      starts[page] = number;
      for (int i = 0; i < pages.get(page).count(); i++, number++) {
        long key =
            keys.computeIfAbsent(conditions.key(pages.get(page).vector(i)), unused -> keys.size());
        order[number] = (key << Integer.SIZE) | number;
      }
    }
    Arrays.sort(order);
  }

  /**
   * Orders each run of about {@code runBytes} by itself, and numbers its items anew from its first
   * id. The pages must come in the order of their ids.
   */
  static Iterator<byte[]> of(Iterator<byte[]> pages, Conditions conditions, long runBytes) {
    // A table that meets itself has been sorted already.
    if (conditions.keys() == 0 || conditions.pairs() != Conditions.PairOrder.ANY) {
      return pages;
    }
    Generator<Iterator<byte[]>> runs =
        () -> {
          List<VectorPage> run = new ArrayList<>();
          for (long bytes = 0; bytes < runBytes && pages.hasNext(); ) {
            byte[] page = pages.next();
            run.add(new VectorPage(page));
            bytes += page.length;
          }
          return run.isEmpty() ? null : Generator.iterator(new KeyOrder(run, conditions));
        };
    return concat(Generator.iterator(runs));
  }

  @Override
  public byte @Nullable [] next() {
    for (; next < order.length && !writer.isFull(); next++) {
      int number = (int) order[next];
      int found = Arrays.binarySearch(starts, number);
      int page = found < 0 ? -found - 2 : found;
      if (!writer.takes(pages.get(page).width())) {
        break;
      }
      writer.copy(pages.get(page), number - starts[page]);
    }
    return writer.count() == 0 ? null : writer.finish();
  }
}
