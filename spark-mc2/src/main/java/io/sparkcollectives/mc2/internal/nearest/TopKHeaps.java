package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.mc2.Metric;
import java.util.stream.LongStream;

/**
 * The k best items so far for each query, in heaps with the worst item on top. Among equal scores
 * the lower id is better, so the order of the offers does not matter. NaN is the greatest score.
 */
public final class TopKHeaps {
  /** The memory for one kept item. */
  static final int ENTRY_BYTES = Double.BYTES + Long.BYTES;

  private final int k;
  private final int sign;
  private final int[] counts;
  private final double[] scores;
  private final long[] ids;

  TopKHeaps(Metric metric, int queries, int k) {
    this.k = k;
    this.sign = metric == Metric.L2 ? 1 : -1;
    this.counts = new int[queries];
    this.scores = new double[Math.multiplyExact(queries, k)];
    this.ids = new long[scores.length];
  }

  int k() {
    return k;
  }

  public int count(int query) {
    return counts[query];
  }

  boolean isFull(int query) {
    return counts[query] == k;
  }

  /** The score at a place. Place 0 has the worst item before {@link #sort}, and the best after. */
  public double score(int query, int place) {
    return scores[query * k + place];
  }

  long id(int query, int place) {
    return ids[query * k + place];
  }

  /** All kept ids, by query and then by place. */
  LongStream ids() {
    return LongStream.range(0, ids.length)
        .filter(at -> at % k < counts[(int) at / k])
        .map(at -> ids[(int) at]);
  }

  /** Offers an item to a query's heap, and returns whether it is kept. */
  boolean offer(int query, double score, long id) {
    int top = query * k;
    if (isFull(query)) {
      boolean better = isBetter(score, id, top);
      if (better) {
        sink(top, k, score, id);
      }
      return better;
    }
    int place = counts[query]++;
    for (; place > 0 && !isBetter(score, id, top + (place - 1) / 2); place = (place - 1) / 2) {
      move(top + (place - 1) / 2, top + place);
    }
    scores[top + place] = score;
    ids[top + place] = id;
    return true;
  }

  /** Sorts each heap, best first. No offer may follow. */
  void sort() {
    for (int query = 0; query < counts.length; query++) {
      int top = query * k;
      for (int last = counts[query] - 1; last > 0; last--) {
        double score = scores[top + last];
        long id = ids[top + last];
        move(top, top + last);
        sink(top, last, score, id);
      }
    }
  }

  /** Replaces the top of a heap. */
  private void sink(int top, int count, double score, long id) {
    int place = 0;
    for (int child = 1; child < count; child = 2 * place + 1) {
      if (child + 1 < count && isBetter(scores[top + child], ids[top + child], top + child + 1)) {
        child++;
      }
      if (!isBetter(score, id, top + child)) {
        break;
      }
      move(top + child, top + place);
      place = child;
    }
    scores[top + place] = score;
    ids[top + place] = id;
  }

  private boolean isBetter(double score, long id, int than) {
    int order = score == scores[than] ? 0 : sign * Double.compare(score, scores[than]);
    return order < 0 || (order == 0 && id < ids[than]);
  }

  private void move(int from, int to) {
    scores[to] = scores[from];
    ids[to] = ids[from];
  }
}
