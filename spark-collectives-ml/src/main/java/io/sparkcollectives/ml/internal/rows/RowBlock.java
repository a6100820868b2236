package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Some rows with their labels and weights: a dense row-major matrix, or a sparse one in CSR form.
 *
 * @param starts the offset of each row's first entry, and last the end; empty if the block is dense
 * @param columns each entry's column, ascending within a row; empty if the block is dense
 * @param ids each row's {@link RowIds id}; empty unless the fit numbers its rows
 */
public record RowBlock(
    int width,
    double[] labels,
    double[] weights,
    int[] starts,
    int[] columns,
    double[] values,
    long[] ids) {
  private static final long[] NO_IDS = {};

  public static RowBlock dense(int width, double[] labels, double[] weights, double[] values) {
    return new RowBlock(width, labels, weights, new int[0], new int[0], values, NO_IDS);
  }

  /** The inverse of {@link #arrays}. */
  static RowBlock of(int width, List<Object> arrays) {
    return new RowBlock(
        width,
        (double[]) arrays.get(0),
        (double[]) arrays.get(1),
        (int[]) arrays.get(2),
        (int[]) arrays.get(3),
        (double[]) arrays.get(4),
        (long[]) arrays.get(5));
  }

  /** Merges blocks of a single row into larger blocks. */
  public static List<RowBlock> packed(List<RowBlock> rows) {
    List<RowBlock> blocks = new ArrayList<>();
    RowBlockPacker dense = new RowBlockPacker(true, false, blocks::add);
    RowBlockPacker sparse = new RowBlockPacker(false, false, blocks::add);
    for (RowBlock row : rows) {
      RowBlockPacker packer = row.isDense() ? dense : sparse;
      Span.of(Tensor.of(row.values)).copyTo(packer.roomFor(row.width, row.values.length));
      packer.add(row.labels[0], row.weights[0], 0, row.isDense() ? null : row.columns);
    }
    dense.flush();
    sparse.flush();
    return blocks;
  }

  List<Object> arrays() {
    return List.of(labels, weights, starts, columns, values, ids);
  }

  public int rows() {
    return weights.length;
  }

  public boolean isDense() {
    return starts.length == 0;
  }

  /** The offset of a row's first entry in {@link #values}. */
  public int start(int row) {
    return isDense() ? row * width : starts[row];
  }

  /** Copies one row into a block of its own, with a new weight. */
  public RowBlock row(int row, double weight) {
    int from = start(row);
    int to = start(row + 1);
    return new RowBlock(
        width,
        new double[] {labels[row]},
        new double[] {weight},
        isDense() ? starts : new int[] {0, to - from},
        isDense() ? columns : Arrays.copyOfRange(columns, from, to),
        Arrays.copyOfRange(values, from, to),
        NO_IDS);
  }

  /** sums += factor · row */
  public void addTo(double[] sums, int row, double factor) {
    int from = start(row);
    if (isDense()) {
      for (int j = 0; j < width; j++) {
        sums[j] += factor * values[from + j];
      }
    } else {
      for (int i = from; i < starts[row + 1]; i++) {
        sums[columns[i]] += factor * values[i];
      }
    }
  }

  /** The squared distance from a row to a point, whose squared norm is {@code pointSquares}. */
  public double squaredDistance(int row, double[] point, double pointSquares) {
    int from = start(row);
    int count = start(row + 1) - from;
    if (count < width) {
      double inside = 0;
      double covered = 0;
      for (int i = from; i < from + count; i++) {
        double other = point[columns[i]];
        inside += (values[i] - other) * (values[i] - other);
        covered += other * other;
      }
      double rest = pointSquares - covered;
      // If that subtraction has lost most of its digits, sum the other columns directly.
      return inside + (inside + rest > 1e-6 * pointSquares ? rest : squaresOutside(row, point));
    }
    double even = 0;
    double odd = 0;
    int j = 0;
    for (; j + 1 < width; j += 2) {
      double a = values[from + j] - point[j];
      double b = values[from + j + 1] - point[j + 1];
      even += a * a;
      odd += b * b;
    }
    double last = j < width ? values[from + j] - point[j] : 0;
    return even + odd + last * last;
  }

  /** The sum of the point's squares in the columns that a sparse row does not store. */
  private double squaresOutside(int row, double[] point) {
    double squares = 0;
    int next = starts[row];
    for (int j = 0; j < width; j++) {
      if (next < starts[row + 1] && columns[next] == j) {
        next++;
      } else {
        squares += point[j] * point[j];
      }
    }
    return squares;
  }

  /** Subtracts a point from every row, but only in the ascending columns {@code moved}. */
  RowBlock minus(double[] point, int[] moved) {
    if (isDense()) {
      double[] rest = values.clone();
      for (int row = 0; row < rows(); row++) {
        for (int j : moved) {
          rest[row * width + j] -= point[j];
        }
      }
      return dense(width, labels, weights, rest);
    }
    int[] newStarts = new int[starts.length];
    int[] newColumns =
        new int[Math.addExact(values.length, Math.multiplyExact(rows(), moved.length))];
    double[] rest = new double[newColumns.length];
    int count = 0;
    for (int row = 0; row < rows(); row++) {
      for (int i = starts[row], m = 0; i < starts[row + 1] || m < moved.length; count++) {
        int stored = i < starts[row + 1] ? columns[i] : width;
        int shifted = m < moved.length ? moved[m] : width;
        newColumns[count] = Math.min(stored, shifted);
        rest[count] =
            (stored <= shifted ? values[i++] : 0) - (shifted <= stored ? point[moved[m++]] : 0);
      }
      newStarts[row + 1] = count;
    }
    return new RowBlock(width, labels, weights, newStarts, newColumns, rest, ids);
  }

  /** The column of the entry at that offset in {@link #values}, which belongs to that row. */
  public int column(int row, int entry) {
    return isDense() ? entry - row * width : columns[entry];
  }
}
