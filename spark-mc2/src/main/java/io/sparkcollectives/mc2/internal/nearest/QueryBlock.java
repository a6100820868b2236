package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.spi.Tensors;
import java.nio.FloatBuffer;
import java.util.Arrays;

/**
 * The queries that form the columns of one matmul's weight. A block scans tiles of products, which
 * have a row for each item, for the pairs that may be among the best.
 */
final class QueryBlock implements AutoCloseable {
  /** Columns are padded to a multiple of this, because a library compiles a matmul per shape. */
  static final int COLUMN_UNIT = 64;

  /** This many rows are ruled out at once, by the greatest value of each column. */
  private static final int ROWS_PER_GROUP = 8;

  /** Makes up for the rounding of an error bound to a float, and of a product of two. */
  private static final double ROUND_UP = 1 + 0x1p-20;

  final int columns;
  final Device.MatMul product;

  /** The id of the query that comes first in the order of pairs. */
  final long earliest;

  private final Candidates candidates;
  private final int first;
  private final double[] errors;
  private final float[] row;
  private final float[] greatest;
  private final float[] zeros;

  // The errors rounded up and the thresholds rounded down, so that floats can rule a group out.
  private final float[] roughErrors;
  private final float[] roughThresholds;

  /** Prepares {@code count} queries, from {@code first} on. */
  QueryBlock(
      ScoreBounds bounds,
      Device device,
      int tileRows,
      Candidates candidates,
      int first,
      int count,
      long earliest) {
    this.earliest = earliest;
    this.candidates = candidates;
    this.first = first;
    columns = count < COLUMN_UNIT ? count : SearchPass.roundUp(count, COLUMN_UNIT);
    errors = new double[count];
    row = new float[columns];
    greatest = new float[columns];
    zeros = new float[columns];
    roughErrors = new float[columns];
    roughThresholds = new float[columns];

    float[] one = new float[bounds.depth()];
    float[] all = new float[Math.multiplyExact(columns, one.length)];
    double error = bounds.error(device.inputType());
    for (int q = 0; q < count; q++) {
      errors[q] = error * candidates.prepare(first + q, one);
      roughErrors[q] = (float) (errors[q] * ROUND_UP);
      roughThresholds[q] = Math.nextDown((float) candidates.thresholds[first + q]);
      System.arraycopy(one, 0, all, q * one.length, one.length);
    }
    product = device.prepare(Tensors.transposed(Tensor.of(all, columns, one.length)), tileRows);
  }

  /** Scans the products of the page's items {@code from} to {@code to}. */
  void scan(
      FloatBuffer products,
      VectorPage vectors,
      int page,
      ScoreBounds.Items items,
      int from,
      int to) {
    for (int top = from; top < to; top += ROWS_PER_GROUP) {
      int bottom = Math.min(to, top + ROWS_PER_GROUP);
      double maxNorm = 0;
      Arrays.fill(greatest, Float.NEGATIVE_INFINITY);
      for (int item = top; item < bottom; item++) {
        products.get((item - from) * columns, row);
        raise(greatest, row, items.biases[item]);
        maxNorm = Math.max(maxNorm, items.norms[item]);
      }
      compare(greatest, roughErrors, (float) maxNorm, roughThresholds, row);
      for (int q = nextOpen(0); q < errors.length; q = nextOpen(q + 1)) {
        scanColumn(q, products, (top - from) * columns + q, vectors, page, items, top, bottom);
        roughThresholds[q] = Math.nextDown((float) candidates.thresholds[first + q]);
      }
    }
  }

  /** Updates the columns' maxima. The JIT vectorises this only if all arrays share one index. */
  private static void raise(float[] greatest, float[] row, float bias) {
    for (int q = 0; q < greatest.length; q++) {
      greatest[q] = Math.max(greatest[q], row[q] + bias);
    }
  }

  /** Sets a query's excess to 0 if no item of the group can reach its threshold. */
  private static void compare(
      float[] greatest, float[] errors, float norm, float[] thresholds, float[] excess) {
    for (int q = 0; q < greatest.length; q++) {
      excess[q] = Math.max(greatest[q] + errors[q] * norm - thresholds[q], 0f);
    }
  }

  /** The next query with an excess, for which some item of the group may pass. */
  private int nextOpen(int from) {
    int skipped = Arrays.mismatch(row, from, errors.length, zeros, from, errors.length);
    return skipped < 0 ? errors.length : from + skipped;
  }

  private void scanColumn(
      int q,
      FloatBuffer products,
      int start,
      VectorPage vectors,
      int page,
      ScoreBounds.Items items,
      int top,
      int bottom) {
    double queryError = errors[q];
    double threshold = candidates.thresholds[first + q];
    // Which item passes is a matter of chance, so the loop that finds them has no branch.
    int passing = 0;
    for (int item = top, at = start; item < bottom; item++, at += columns) {
      double bound = products.get(at) + items.biases[item] + queryError * items.norms[item];
      passing |= (bound >= threshold ? 1 : 0) << (item - top);
    }
    for (; passing != 0; passing &= passing - 1) {
      int item = top + Integer.numberOfTrailingZeros(passing);
      float value = products.get(start + (item - top) * columns) + items.biases[item];
      double error = queryError * items.norms[item];
      if (value + error >= candidates.thresholds[first + q]
          && candidates.allows(first + q, vectors, item)) {
        candidates.add(first + q, page, item, value, items.biases[item], error);
      }
    }
  }

  @Override
  public void close() {
    product.close();
  }
}
