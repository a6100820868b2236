package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Span;
import java.util.Arrays;

/** Arithmetic on spans of Java arrays of floats or doubles. */
final class SpanMath {
  private SpanMath() {}

  static void clear(Span sums) {
    if (sums.array() instanceof float[] floats) {
      Arrays.fill(floats, sums.offset(), sums.offset() + sums.count(), 0);
    } else {
      Arrays.fill((double[]) sums.array(), sums.offset(), sums.offset() + sums.count(), 0);
    }
  }

  /** {@code sums += factor · values}. Both spans must have the same type. */
  static void addScaled(Span values, double factor, Span sums) {
    int from = values.offset();
    int to = sums.offset();
    if (values.array() instanceof float[] floats) {
      float[] into = (float[]) sums.array();
      float scale = (float) factor;
      for (int i = 0; i < sums.count(); i++) {
        into[to + i] += scale * floats[from + i];
      }
    } else {
      double[] doubles = (double[]) values.array();
      double[] into = (double[]) sums.array();
      for (int i = 0; i < sums.count(); i++) {
        into[to + i] += factor * doubles[from + i];
      }
    }
  }
}
