package io.sparkcollectives.internal.reduce;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.rows.VectorColumn.RowVector;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/** Reduces the vectors in a partition's first column. A sparse one costs only its entries. */
final class ColumnAggregator implements VectorAggregator<InternalRow> {
  private final VectorColumn column;
  private final Reduction reduction;
  private @Nullable Tensor total;
  private @Nullable Span converted;
  private long sparseRows;

  /** Holds a sum instead of {@code total} while it has few entries. */
  private @Nullable SparseSum sparse;

  private int length = -1;

  /** For each index, how many sparse rows have it. MIN, MAX and PROD need that for the zeros. */
  private long @Nullable [] entryCounts;

  ColumnAggregator(VectorColumn column, Reduction reduction) {
    this.column = column;
    this.reduction = reduction;
  }

  @Override
  public void add(InternalRow row) {
    RowVector vector = reduction.scaled(column.read(row, 0));
    length = length < 0 ? vector.length() : length;
    reduction.checkLength(vector.length(), length);
    if (total == null
        && reduction.isSum()
        && vector.indices() != null
        && (sparse == null || !sparse.isCrowded())) {
      sparse = sparse == null ? new SparseSum(length) : sparse;
      sparse.add(vector);
      return;
    }
    if (total == null && !reduction.hasIdentity()) {
      reduction.reserve(vector.length(), 3L * vector.length() * reduction.type().bytes());
      total = vector.dense().copyAs(reduction.type()).asTensor();
      return;
    }
    if (total == null) {
      // The second copy is a dense row, or the entry counts of sparse rows.
      boolean sumAlone = vector.indices() != null && arithmetic() == Arithmetic.SUM;
      total = reduction.accumulator(vector.length(), sumAlone ? 1 : 2);
      if (sparse != null) {
        SparseSum.addTo(total, sparse.result());
        sparse = null;
      }
    }
    if (vector.indices() != null && reduction.hasIdentity()) {
      addSparse(vector.indices(), (double[]) vector.values().array());
      return;
    }
    Span values = vector.dense();
    if (values.type() != reduction.type()) {
      converted = converted == null ? Span.allocate(reduction.type(), values.count()) : converted;
      values.copyTo(converted);
      values = converted;
    }
    reduction.merge(total, values);
  }

  private void addSparse(int[] indices, double[] values) {
    double[] sums = doubles();
    Arithmetic arithmetic = arithmetic();
    if (entryCounts == null && arithmetic != Arithmetic.SUM) {
      entryCounts = new long[sums.length];
    }
    for (int i = 0; i < indices.length; i++) {
      sums[indices[i]] = arithmetic.applyToDoubles(sums[indices[i]], values[i]);
      if (entryCounts != null) {
        entryCounts[indices[i]]++;
      }
    }
    sparseRows++;
  }

  @Override
  public RowVector result() {
    if (sparse != null) {
      return sparse.result();
    }
    if (entryCounts != null) {
      double[] sums = doubles();
      Arithmetic arithmetic = arithmetic();
      for (int i = 0; i < sums.length; i++) {
        sums[i] = entryCounts[i] < sparseRows ? arithmetic.applyToDoubles(sums[i], 0) : sums[i];
      }
    }
    return new RowVector(length, null, Span.of(requireNonNull(total)));
  }

  private Arithmetic arithmetic() {
    return Arithmetic.of(reduction.op(), ElementType.FLOAT64);
  }

  private double[] doubles() {
    return (double[]) Span.of(requireNonNull(total)).array();
  }
}
