package io.sparkcollectives.mc2.internal.nearest;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/** A view of one vector in a page, of floats or doubles. All arithmetic on it is float64. */
final class PageVector {
  private static final VarHandle FLOATS =
      MethodHandles.byteArrayViewVarHandle(float[].class, ByteOrder.LITTLE_ENDIAN);
  private static final VarHandle DOUBLES =
      MethodHandles.byteArrayViewVarHandle(double[].class, ByteOrder.LITTLE_ENDIAN);

  final int width;
  final double norm;
  private final byte[] bytes;
  private final int start;
  private final boolean doubles;

  PageVector(byte[] bytes, int start, int width, boolean doubles, double norm) {
    this.bytes = bytes;
    this.start = start;
    this.width = width;
    this.doubles = doubles;
    this.norm = norm;
  }

  double get(int i) {
    return doubles
        ? (double) DOUBLES.get(bytes, start + Double.BYTES * i)
        : (float) FLOATS.get(bytes, start + Float.BYTES * i);
  }

  double dot(PageVector other) {
    double sum = 0;
    for (int i = 0; i < width; i++) {
      sum += get(i) * other.get(i);
    }
    return sum;
  }

  /** From the differences, so that nothing cancels. */
  double distance(PageVector other) {
    double sum = 0;
    for (int i = 0; i < width; i++) {
      double difference = get(i) - other.get(i);
      sum += difference * difference;
    }
    return Math.sqrt(sum);
  }
}
