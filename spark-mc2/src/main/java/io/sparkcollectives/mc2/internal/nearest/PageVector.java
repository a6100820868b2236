package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.internal.spark.UnsafeRows;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;

/** A view of one vector in a page, of floats or doubles. All arithmetic on it is float64. */
final class PageVector {
  private static final VarHandle FLOATS =
      MethodHandles.byteArrayViewVarHandle(float[].class, ByteOrder.LITTLE_ENDIAN);
  private static final VarHandle DOUBLES =
      MethodHandles.byteArrayViewVarHandle(double[].class, ByteOrder.LITTLE_ENDIAN);

  final int width;
  final double norm;
  final long id;
  private final byte[] bytes;
  private final int start;
  private final boolean doubles;
  private final int conditionsStart;
  private final int conditionsBytes;

  PageVector(
      byte[] bytes,
      int start,
      int width,
      boolean doubles,
      double norm,
      long id,
      int conditionsStart,
      int conditionsBytes) {
    this.bytes = bytes;
    this.start = start;
    this.width = width;
    this.doubles = doubles;
    this.norm = norm;
    this.id = id;
    this.conditionsStart = conditionsStart;
    this.conditionsBytes = conditionsBytes;
  }

  /** The row that {@link Conditions} describes. */
  UnsafeRow conditions() {
    return UnsafeRows.rowAt(bytes, conditionsStart, conditionsBytes, 2);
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
