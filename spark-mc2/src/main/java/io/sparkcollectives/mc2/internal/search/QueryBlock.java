package io.sparkcollectives.mc2.internal.search;

import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.spi.Tensors;
import java.nio.FloatBuffer;
import java.util.Arrays;

/**
 * The queries that are the columns of one matmul's weight. It reads a tile of products, with a row
 * for each item, and finds the pairs that pass the screen.
 */
final class QueryBlock implements AutoCloseable {
  /** Few shapes, because a library compiles a matmul for each. */
  static final int COLUMN_UNIT = 64;

  /** Rows are ruled out so many at once, by the greatest value of each column. */
  private static final int GROUP = 16;

  final int columns;
  final Device.MatMul product;

  private final Candidates candidates;
  private final int first;
  private final double[] errors;
  private final float[] row;
  private final float[] greatest;

  /** Of the queries from {@code first} on. */
  QueryBlock(
      Screen screen, Device device, int tileRows, Candidates candidates, int first, int count) {
    this.candidates = candidates;
    this.first = first;
    columns = count < COLUMN_UNIT ? count : Pass.roundUp(count, COLUMN_UNIT);
    errors = new double[count];
    row = new float[columns];
    greatest = new float[columns];
    float[] one = new float[screen.depth()];
    float[] all = new float[Math.multiplyExact(columns, one.length)];
    double error = screen.error(device.inputType());
    for (int q = 0; q < count; q++) {
      errors[q] = error * candidates.prepare(first + q, one);
      System.arraycopy(one, 0, all, q * one.length, one.length);
    }
    product = device.prepare(Tensors.transposed(Tensor.of(all, columns, one.length)), tileRows);
  }

  /** The products are those of the page's items {@code from} to {@code to}. */
  void scan(FloatBuffer products, int page, Screen.Items items, int from, int to) {
    for (int top = from; top < to; top += GROUP) {
      int bottom = Math.min(to, top + GROUP);
      double longest = 0;
      Arrays.fill(greatest, Float.NEGATIVE_INFINITY);
      for (int item = top; item < bottom; item++) {
        products.get((item - from) * columns, row);
        raise(greatest, row, items.biases[item]);
        longest = Math.max(longest, items.norms[item]);
      }
      for (int q = nextOpen(0, longest); q < errors.length; q = nextOpen(q + 1, longest)) {
        scanColumn(q, products, (top - from) * columns + q, page, items, top, bottom);
      }
    }
  }

  /** The JIT vectorises this only while all arrays share one index. */
  private static void raise(float[] greatest, float[] row, float bias) {
    for (int q = 0; q < greatest.length; q++) {
      greatest[q] = Math.max(greatest[q], row[q] + bias);
    }
  }

  /** The next query for which some item of the group may pass. */
  private int nextOpen(int from, double longest) {
    double[] thresholds = candidates.thresholds;
    for (int q = from; q < errors.length; q++) {
      if (greatest[q] + errors[q] * longest >= thresholds[first + q]) {
        return q;
      }
    }
    return errors.length;
  }

  private void scanColumn(
      int q, FloatBuffer products, int start, int page, Screen.Items items, int top, int bottom) {
    for (int item = top, at = start; item < bottom; item++, at += columns) {
      float value = products.get(at) + items.biases[item];
      double error = errors[q] * items.norms[item];
      if (value + error >= candidates.thresholds[first + q]) {
        candidates.add(first + q, page, item, value, items.biases[item], error);
      }
    }
  }

  @Override
  public void close() {
    product.close();
  }
}
