package io.sparkcollectives.ml.internal.rows;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Weighted rows with labels, which are all dense or all sparse.
 *
 * @param starts where each row's entries start, and the last one's end; empty if they are dense
 * @param columns of the entries, ascending in each row; empty if they are dense
 */
public record Block(
    int width, double[] labels, double[] weights, int[] starts, int[] columns, double[] values) {
  static Block dense(int width, double[] labels, double[] weights, double[] values) {
    return new Block(width, labels, weights, new int[0], new int[0], values);
  }

  static Block of(int width, List<Object> arrays) {
    return new Block(
        width,
        (double[]) arrays.get(0),
        (double[]) arrays.get(1),
        (int[]) arrays.get(2),
        (int[]) arrays.get(3),
        (double[]) arrays.get(4));
  }

  /** Blocks of one row, of which there is at least one, packed into larger ones. */
  public static List<Block> packed(List<Block> rows) {
    List<Block> blocks = new ArrayList<>();
    Packer dense = new Packer(rows.get(0).width, true, blocks::add);
    Packer sparse = new Packer(rows.get(0).width, false, blocks::add);
    for (Block row : rows) {
      Packer packer = row.isDense() ? dense : sparse;
      Span.of(Tensor.of(row.values)).copyTo(packer.roomFor(row.values.length));
      packer.add(row.labels[0], row.weights[0], row.isDense() ? null : row.columns);
    }
    dense.flush();
    sparse.flush();
    return blocks;
  }

  List<Object> arrays() {
    return List.of(labels, weights, starts, columns, values);
  }

  public int rows() {
    return weights.length;
  }

  public boolean isDense() {
    return starts.length == 0;
  }

  /** The row's first entry. */
  int start(int row) {
    return isDense() ? row * width : starts[row];
  }

  /** A copy of one row, with another weight. */
  public Block row(int row, double weight) {
    double[] label = {labels[row]};
    double[] entries = Arrays.copyOfRange(values, start(row), start(row + 1));
    return isDense()
        ? dense(width, label, new double[] {weight}, entries)
        : new Block(
            width,
            label,
            new double[] {weight},
            new int[] {0, entries.length},
            Arrays.copyOfRange(columns, start(row), start(row + 1)),
            entries);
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

  /** The squared distance to a point, whose own squared length is given. */
  public double distance(int row, double[] point, double pointSquares) {
    int from = start(row);
    int count = start(row + 1) - from;
    if (count < width) {
      double near = 0;
      double covered = 0;
      for (int i = from; i < from + count; i++) {
        double other = point[columns[i]];
        near += (values[i] - other) * (values[i] - other);
        covered += other * other;
      }
      double rest = pointSquares - covered;
      // Where that difference has lost most of its digits, the other columns are summed.
      return near + (near + rest > 1e-6 * pointSquares ? rest : uncovered(row, point));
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

  private double uncovered(int row, double[] point) {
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

  /** The rows less a point, which is 0 outside the ascending columns {@code moved}. */
  Block minus(double[] point, int[] moved) {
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
    return new Block(width, labels, weights, newStarts, newColumns, rest);
  }
}
