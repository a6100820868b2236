package io.sparkcollectives.distributed;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives.Adder;
import io.sparkcollectives.internal.reduce.Fold;
import io.sparkcollectives.internal.reduce.Reduction;
import io.sparkcollectives.internal.rows.RowVector;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Folds with a user's adder. Each task has its own copy, and reuses a merged accumulator. */
final class AdderFolds<T> implements Fold.Factory<T> {
  private static final long serialVersionUID = 1;

  /** A sum with entries in more than this part of its length stays dense. */
  private static final int SPARSE_SHARE = 16;

  private final Adder<T> adder;
  private final Reduction reduction;
  private final int length;
  private transient double @Nullable [] spare;

  AdderFolds(Adder<T> adder, Reduction reduction, int length) {
    this.adder = adder;
    this.reduction = reduction;
    this.length = length;
  }

  @Override
  public Fold<T> create() {
    double[] accumulator = accumulator();
    return new Fold<>() {
      @Override
      public void add(T item) throws Exception {
        adder.add(accumulator, item);
      }

      @Override
      public RowVector result() {
        RowVector entries = reduction.isSum() ? takeEntries(accumulator) : null;
        return entries != null
            ? entries
            : new RowVector(length, null, Span.of(Tensor.of(accumulator)));
      }
    };
  }

  private double[] accumulator() {
    double[] clean = spare;
    spare = null;
    return clean != null
        ? clean
        : (double[]) Span.of(reduction.accumulator(length, 1)).compactArray();
  }

  /** Null unless they are few. One reading of the sums then replaces merging and clearing them. */
  private @Nullable RowVector takeEntries(double[] sums) {
    int most = length / SPARSE_SHARE;
    int[] found = new int[Math.min(most, 1024)];
    int count = 0;
    for (int i = 0; i < sums.length; i++) {
      if (Double.doubleToRawLongBits(sums[i]) != 0) {
        if (count == most) {
          return null;
        }
        found = count < found.length ? found : Arrays.copyOf(found, 2 * count);
        found[count++] = i;
      }
    }
    int[] indices = Arrays.copyOf(found, count);
    double[] values = new double[count];
    for (int i = 0; i < count; i++) {
      values[i] = sums[indices[i]];
      sums[indices[i]] = 0;
    }
    spare = sums;
    return new RowVector(length, indices, Span.of(Tensor.of(values)));
  }

  @Override
  public void recycle(Span result) {
    spare = (double[]) result.compactArray();
    Arrays.fill(spare, reduction.identity(1).toDoubleArray()[0]);
  }
}
