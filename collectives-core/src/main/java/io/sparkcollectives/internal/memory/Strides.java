package io.sparkcollectives.internal.memory;

import io.sparkcollectives.Span;

/** Copies strided matrices, such as transposes and Breeze's views, into row-major order. */
public final class Strides {
  /** The side of the tiles that are copied at once, so that source and target stay in the cache. */
  private static final int TILE = 32;

  private Strides() {}

  /**
   * A row-major copy of the matrix whose (r, c) is at {@code first + r * rowStride + c *
   * columnStride}.
   */
  public static Span gather(
      Span source, int first, int rows, int rowStride, int columns, int columnStride) {
    Span copy = Span.allocate(source.type(), Math.multiplyExact(rows, columns));
    Object from = source.compactArray();
    Object to = copy.array();
    for (long top = 0; top < rows; top += TILE) {
      for (long left = 0; left < columns; left += TILE) {
        for (int row = (int) top; row < Math.min(rows, top + TILE); row++) {
          int at = first + row * rowStride + (int) left * columnStride;
          int count = (int) Math.min(TILE, columns - left);
          copyRun(from, at, columnStride, to, row * columns + (int) left, count);
        }
      }
    }
    return copy;
  }

  private static void copyRun(
      Object source, int from, int stride, Object target, int to, int count) {
    for (int i = 0; i < count; i++) {
      if (target instanceof float[] floats) {
        floats[to + i] = ((float[]) source)[from + i * stride];
      } else if (target instanceof double[] doubles) {
        doubles[to + i] = ((double[]) source)[from + i * stride];
      } else if (target instanceof short[] shorts) {
        shorts[to + i] = ((short[]) source)[from + i * stride];
      } else {
        System.arraycopy(source, from + i * stride, target, to + i, 1);
      }
    }
  }
}
