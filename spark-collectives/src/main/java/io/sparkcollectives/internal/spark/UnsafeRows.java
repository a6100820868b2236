package io.sparkcollectives.internal.spark;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection$;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;

/** Reads and writes Spark's binary rows and arrays as plain bytes. */
public final class UnsafeRows {
  private UnsafeRows() {}

  /** Where in the row's bytes the elements of an array column start. */
  public static int elementsOf(UnsafeRow row, int ordinal) {
    UnsafeArrayData array = row.getArray(ordinal);
    return (int) (array.getBaseOffset() - row.getBaseOffset()) + arrayHeader(array.numElements());
  }

  /** A view of the row that a buffer on the heap holds. */
  public static UnsafeRow view(ByteBuffer bytes, int fields) {
    return rowAt(bytes.array(), bytes.arrayOffset() + bytes.position(), bytes.remaining(), fields);
  }

  /** Gives a converter to binary rows. It reuses one row object: copy a row to keep it. */
  public static Function<InternalRow, UnsafeRow> toUnsafe(StructType schema) {
    UnsafeProjection projection = UnsafeProjection.create(schema);
    return row -> projection.apply(row);
  }

  /** Gives a projection to those columns. It reuses one row object: copy a row to keep it. */
  public static Function<InternalRow, UnsafeRow> select(StructType schema, int[] columns) {
    return projection(references(schema, columns));
  }

  /** Like {@link #select}, with one more field that is left empty for an array. */
  public static Function<InternalRow, UnsafeRow> withRoomForArray(
      StructType schema, int[] columns) {
    List<Expression> fields = references(schema, columns);
    fields.add(new Literal(0L, DataTypes.LongType));
    return projection(fields);
  }

  private static List<Expression> references(StructType schema, int[] columns) {
    List<Expression> fields = new ArrayList<>();
    for (int column : columns) {
      fields.add(new BoundReference(column, schema.fields()[column].dataType(), true));
    }
    return fields;
  }

  private static Function<InternalRow, UnsafeRow> projection(List<Expression> fields) {
    UnsafeProjection projection = UnsafeProjection$.MODULE$.createObject(ScalaInterop.seq(fields));
    return row -> projection.apply(row);
  }

  /** The bytes before an array's elements: its length, and a bit for each that may be null. */
  public static int arrayHeader(int length) {
    return Long.BYTES * (1 + (length + 63) / 64);
  }

  public static boolean hasNull(UnsafeArrayData array) {
    long bits = 0;
    for (int at = Long.BYTES; at < arrayHeader(array.numElements()); at += Long.BYTES) {
      bits |= Platform.getLong(array.getBaseObject(), array.getBaseOffset() + at);
    }
    return bits != 0;
  }

  /** Copies floats to a float[], or doubles to a double[], from index {@code at} on. */
  public static void copyElements(UnsafeArrayData array, Object target, int at) {
    int length = array.numElements();
    Objects.checkFromIndexSize(at, length, java.lang.reflect.Array.getLength(target));
    boolean floats = target instanceof float[];
    long bytes = floats ? Float.BYTES : Double.BYTES;
    Platform.copyMemory(
        array.getBaseObject(),
        array.getBaseOffset() + arrayHeader(length),
        target,
        (floats ? Platform.FLOAT_ARRAY_OFFSET : Platform.DOUBLE_ARRAY_OFFSET) + at * bytes,
        length * bytes);
  }

  public static void copyRow(UnsafeRow row, byte[] target, int at) {
    Objects.checkFromIndexSize(at, row.getSizeInBytes(), target.length);
    row.writeToMemory(target, (long) Platform.BYTE_ARRAY_OFFSET + at);
  }

  /** Gives a view of the row at that position in a byte array. */
  public static UnsafeRow rowAt(byte[] bytes, int start, int length, int fields) {
    UnsafeRow row = new UnsafeRow(fields);
    row.pointTo(bytes, (long) Platform.BYTE_ARRAY_OFFSET + start, length);
    return row;
  }

  public static long hash(byte[] bytes) {
    return hash(bytes, bytes.length, 0);
  }

  public static long hash(byte[] bytes, int length, long seed) {
    Objects.checkFromIndexSize(0, length, bytes.length);
    return XXH64.hashUnsafeBytes(bytes, Platform.BYTE_ARRAY_OFFSET, length, seed);
  }
}
