package io.sparkcollectives.internal.reduce;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.rows.VectorColumn.RowVector;
import java.util.Iterator;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Merges partial results in their order. Sums stay sparse for as long as they have few entries. */
final class PartialResultMerger {
  private final Reduction reduction;
  private final Consumer<Span> recycle;
  private long items;
  private int length;
  private @Nullable SparseSum sparse;
  private @Nullable Tensor dense;

  private PartialResultMerger(Reduction reduction, Consumer<Span> recycle) {
    this.reduction = reduction;
    this.recycle = recycle;
  }

  /** Merges the inputs. If one has failed or does not fit, the result carries its error. */
  static PartialResult all(
      Reduction reduction, Iterator<PartialResult> partials, Consumer<Span> recycle) {
    PartialResultMerger merger = new PartialResultMerger(reduction, recycle);
    while (partials.hasNext()) {
      PartialResult next = partials.next();
      if (next.error() != null) {
        return next;
      }
      try {
        merger.add(next);
      } catch (Exception e) {
        return PartialResult.failed(e);
      }
    }
    return merger.result();
  }

  private void add(PartialResult next) {
    RowVector vector = next.vector();
    if (items > 0) {
      reduction.checkLength(vector.length(), length);
    }
    length = vector.length();
    items += next.items();
    if (dense == null && vector.indices() != null) {
      sparse = sparse == null ? new SparseSum(length) : sparse;
      sparse.add(vector);
      if (sparse.isCrowded()) {
        dense = densified(sparse);
      }
    } else if (dense == null && sparse == null) {
      dense = vector.values().asTensor();
    } else {
      dense = dense == null ? densified(requireNonNull(sparse)) : dense;
      if (vector.indices() != null) {
        SparseSum.addTo(dense, vector);
      } else {
        reduction.reserve(length, 2L * length * reduction.type().bytes());
        reduction.merge(dense, vector.values());
        recycle.accept(vector.values());
      }
    }
  }

  private Tensor densified(SparseSum sum) {
    sparse = null;
    return SparseSum.addTo(reduction.accumulator(length, 1), sum.result());
  }

  private PartialResult result() {
    Span values = dense == null ? Span.allocate(reduction.type(), 0) : Span.of(dense);
    return new PartialResult(
        items, sparse != null ? sparse.result() : new RowVector(length, null, values), null);
  }
}
