package io.sparkcollectives.mc2.internal.nearest;

import java.util.Arrays;

/** Each query's k greatest lower bounds, in a heap with the least on top. Unused places hold -∞. */
final class LowerBounds {
  private final int k;
  private final double[] heaps;

  LowerBounds(int queries, int k) {
    this.k = k;
    this.heaps = new double[Math.multiplyExact(queries, k)];
    Arrays.fill(heaps, Double.NEGATIVE_INFINITY);
  }

  /** Adds a bound, and returns the k-th greatest; -∞ while there are fewer. */
  double add(int query, double bound) {
    int top = query * k;
    if (bound > heaps[top]) {
      int place = 0;
      for (int child = 1; child < k; child = 2 * place + 1) {
        child += child + 1 < k && heaps[top + child + 1] < heaps[top + child] ? 1 : 0;
        if (bound <= heaps[top + child]) {
          break;
        }
        heaps[top + place] = heaps[top + child];
        place = child;
      }
      heaps[top + place] = bound;
    }
    return heaps[top];
  }
}
