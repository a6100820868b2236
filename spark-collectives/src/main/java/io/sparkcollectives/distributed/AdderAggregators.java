package io.sparkcollectives.distributed;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives.Adder;
import io.sparkcollectives.internal.reduce.Reduction;
import io.sparkcollectives.internal.reduce.VectorAggregator;
import io.sparkcollectives.internal.rows.VectorColumn.RowVector;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Makes the aggregators of {@link Collectives#aggregate}. Each task has its own copy of this
 * factory, which reuses one accumulator for all the task's partitions.
 */
final class AdderAggregators<T> implements VectorAggregator.AggregatorFactory<T> {
  private static final long serialVersionUID = 1;

  /** A sum stays dense if more than 1/16 of its elements are not zero. */
  private static final int SPARSE_SHARE = 16;

  private final Adder<T> adder;
  private final Reduction reduction;
  private final int length;

  /** An accumulator that holds the identity again and is free for the next partition. */
  private transient double @Nullable [] spare;

  AdderAggregators(Adder<T> adder, Reduction reduction, int length) {
    this.adder = adder;
    this.reduction = reduction;
    this.length = length;
  }

  @Override
  public VectorAggregator<T> create() {
    double[] accumulator = accumulator();
    return new VectorAggregator<>() {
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

  /**
   * Moves the nonzero sums to a sparse vector, or gives null if there are too many. That saves the
   * passes that would merge and clear the dense array.
   */
  private @Nullable RowVector takeEntries(double[] sums) {
    int limit = length / SPARSE_SHARE;
    int[] found = new int[Math.min(limit, 1024)];
    int count = 0;
    for (int i = 0; i < sums.length; i++) {
      if (Double.doubleToRawLongBits(sums[i]) != 0) {
        if (count == limit) {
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
