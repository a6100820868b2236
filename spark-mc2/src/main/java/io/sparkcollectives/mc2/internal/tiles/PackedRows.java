package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import java.util.Arrays;

/** Vectors of any lengths, end to end in one Java array that is reused from batch to batch. */
public final class PackedRows {
  private static final int GROWTH = 4;

  private final int expectedElements;
  private Span values;
  private int[] starts = new int[256];
  private int count;

  /** The array grows beyond {@code expectedElements} only as far as it must. */
  public PackedRows(ElementType type, int expectedElements) {
    this.values = Span.allocate(type, 0);
    this.expectedElements = expectedElements;
  }

  /** Appends a vector, and returns its place, which is not cleared. */
  public Span add(int length) {
    int end = Math.addExact(elements(), length);
    if (end > values.count()) {
      Span larger =
          Span.allocate(
              values.type(),
              (int) Math.max(end, Math.min((long) GROWTH * end, (long) expectedElements + length)));
      values.copyTo(0, larger, 0, elements());
      values = larger;
    }
    if (count + 2 > starts.length) {
      starts = Arrays.copyOf(starts, 2 * starts.length);
    }
    starts[++count] = end;
    return row(count - 1);
  }

  public void clear() {
    count = 0;
  }

  public int count() {
    return count;
  }

  public int elements() {
    return starts[count];
  }

  public Span row(int row) {
    return values.slice(starts[row], starts[row + 1] - starts[row]);
  }

  public Span all() {
    return values.slice(0, elements());
  }
}
