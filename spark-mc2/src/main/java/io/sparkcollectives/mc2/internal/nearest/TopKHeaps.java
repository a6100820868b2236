package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.mc2.Metric;
import java.util.Arrays;

/**
 * The k best items so far for each query, in heaps with the worst item on top. Among equal scores
 * the lower id is better, so the order of the offers does not matter. NaN is the greatest score.
 */
public final class TopKHeaps {
  /** The memory for one kept item. */
  static final int ENTRY_BYTES = Double.BYTES + Long.BYTES;

  private static final int FIRST_CAPACITY = 16;

  private final int k;
  private final int sign;
  private final long limit;
  private final int[] counts;

  /** Each query's heap, which grows as it fills. A place has the bits of its score, and its id. */
  private final long[][] heaps;

  private long total;

  /** Once all heaps together hold more than {@code limit} items, they take no more. */
  TopKHeaps(Metric metric, int queries, int k, long limit) {
    this.k = k;
    this.sign = metric == Metric.L2 ? 1 : -1;
    this.limit = limit;
    this.counts = new int[queries];
    this.heaps = new long[queries][];
    Arrays.fill(heaps, new long[0]);
  }

  int k() {
    return k;
  }

  public int count(int query) {
    return counts[query];
  }

  long total() {
    return total;
  }

  /** Whether the limit has been passed, so that the result is incomplete. */
  boolean isOverfull() {
    return total > limit;
  }

  boolean isFull(int query) {
    return counts[query] == k;
  }

  /** The score at a place. Place 0 has the worst item before {@link #sort}, and the best after. */
  public double score(int query, int place) {
    return score(heaps[query], place);
  }

  private static double score(long[] heap, int place) {
    return Double.longBitsToDouble(heap[2 * place]);
  }

  long id(int query, int place) {
    return heaps[query][2 * place + 1];
  }

  /** All kept ids, by query and then by place. */
  long[] ids() {
    long[] ids = new long[Math.toIntExact(total)];
    int at = 0;
    for (int query = 0; query < counts.length; query++) {
      for (int place = 0; place < counts[query]; place++) {
        ids[at++] = id(query, place);
      }
    }
    return ids;
  }

  /** Offers an item to a query's heap, and returns whether it is kept. */
  boolean offer(int query, double score, long id) {
    long[] heap = heaps[query];
    if (isFull(query)) {
      boolean better = isBetter(score, id, heap, 0);
      if (better) {
        sink(heap, k, score, id);
      }
      return better;
    } else if (isOverfull()) {
      return false;
    }
    total++;
    int place = counts[query]++;
    if (2 * place == heap.length) {
      heap = Arrays.copyOf(heap, 2 * Math.min(k, Math.max(FIRST_CAPACITY, place + place / 2)));
      heaps[query] = heap;
    }
    for (; place > 0 && !isBetter(score, id, heap, (place - 1) / 2); place = (place - 1) / 2) {
      move(heap, (place - 1) / 2, place);
    }
    put(heap, place, score, id);
    return true;
  }

  /** Sorts each heap, best first. No offer may follow. */
  void sort() {
    for (int query = 0; query < counts.length; query++) {
      long[] heap = heaps[query];
      for (int last = counts[query] - 1; last > 0; last--) {
        double score = score(heap, last);
        long id = id(query, last);
        move(heap, 0, last);
        sink(heap, last, score, id);
      }
    }
  }

  /** Replaces the top of a heap. */
  private void sink(long[] heap, int count, double score, long id) {
    int place = 0;
    for (int child = 1; child < count; child = 2 * place + 1) {
      if (child + 1 < count && isBetter(score(heap, child), heap[2 * child + 1], heap, child + 1)) {
        child++;
      }
      if (!isBetter(score, id, heap, child)) {
        break;
      }
      move(heap, child, place);
      place = child;
    }
    put(heap, place, score, id);
  }

  private boolean isBetter(double score, long id, long[] heap, int than) {
    double other = score(heap, than);
    int order = score == other ? 0 : sign * Double.compare(score, other);
    return order < 0 || (order == 0 && id < heap[2 * than + 1]);
  }

  private static void put(long[] heap, int place, double score, long id) {
    heap[2 * place] = Double.doubleToRawLongBits(score);
    heap[2 * place + 1] = id;
  }

  private static void move(long[] heap, int from, int to) {
    heap[2 * to] = heap[2 * from];
    heap[2 * to + 1] = heap[2 * from + 1];
  }
}
