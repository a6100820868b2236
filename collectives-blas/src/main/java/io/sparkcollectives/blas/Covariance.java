package io.sparkcollectives.blas;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.List;

/**
 * Turns a Gramian into a covariance in one pass. The rows are moved by the mean of the first batch,
 * which leaves little to cancel, and the rest of the mean is taken out of the result.
 */
public final class Covariance {
  private final Communicator comm;
  private final double[] shift;
  private final double[] row;

  /** Of all ranks' moved rows, and last their number. */
  private final double[] sums;

  private boolean started;

  public Covariance(Communicator comm, int width) {
    this.comm = comm;
    this.shift = new double[width];
    this.row = new double[width];
    this.sums = new double[width + 1];
  }

  /**
   * A collective call. Moves any number of rows in place.
   *
   * @param order all ranks, in the order in which their rows count
   */
  public void move(Span rows, int[] order) {
    if (!started) {
      started = true;
      count(subtract(rows), order);
      Arrays.setAll(shift, j -> sums[j] / sums[shift.length]);
      Arrays.fill(sums, 0);
    }
    count(subtract(rows), order);
  }

  private void count(double[] own, int[] order) {
    Span all = Span.of(comm.allGather(Tensor.of(own)));
    for (int rank : order) {
      Tensors.add(Span.of(Tensor.of(sums)), all.slice(rank * sums.length, sums.length));
    }
  }

  /** Gives the sums of these rows. */
  private double[] subtract(Span rows) {
    double[] own = new double[sums.length];
    Span doubles = Span.of(Tensor.of(row));
    for (int at = 0; at < rows.count(); at += row.length) {
      rows.copyTo(at, doubles, 0, row.length);
      for (int j = 0; j < row.length; j++) {
        row[j] -= shift[j];
        own[j] += row[j];
      }
      own[row.length]++;
      doubles.copyTo(0, rows, at, row.length);
    }
    return own;
  }

  /** Changes this rank's rows of the moved rows' Gramian in place. */
  public void finish(List<Span> band, int firstRow) {
    double count = sums[row.length];
    require(count != 1, "The table has 1 row; a covariance needs at least 2.");
    Span doubles = Span.of(Tensor.of(row));
    for (int i = 0; i < band.size(); i++) {
      band.get(i).copyTo(doubles);
      for (int j = 0; j < row.length; j++) {
        row[j] = (row[j] - sums[firstRow + i] * sums[j] / count) / (count - 1);
      }
      doubles.copyTo(band.get(i));
    }
  }
}
