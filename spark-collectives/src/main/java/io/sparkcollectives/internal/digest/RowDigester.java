package io.sparkcollectives.internal.digest;

import static com.google.common.collect.Iterators.singletonIterator;

import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Fingerprint;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.SpecializedGetters;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.UserDefinedType;
import org.apache.spark.unsafe.types.UTF8String;

/** Adds the rows of {@link RowChunks} to a digest. */
public final class RowDigester {
  private final OutputDigest digest;
  private float[] floats = new float[0];
  private double[] doubles = new double[0];

  private RowDigester(OutputDigest digest) {
    this.digest = digest;
  }

  public static OutputDigest.Digester<byte[]> of(StructType schema) {
    return digest -> {
      RowDigester rows = new RowDigester(digest);
      return chunk ->
          RowChunks.unpack(singletonIterator(chunk), schema.size())
              .forEachRemaining(row -> digest.endItem(rows.struct(row, schema, 0, 0)));
    };
  }

  // Each method below adds the floating-point values that it meets, and gives a hash of the rest.

  private long struct(InternalRow row, StructType type, int column, long place) {
    StructField[] fields = type.fields();
    long hash = 1;
    for (int i = 0; i < fields.length; i++) {
      int fieldColumn = OutputDigest.column(column, i);
      hash =
          Fingerprint.mix(
              hash, value(row, i, fields[i].dataType(), fieldColumn, Fingerprint.mix(place, i)));
    }
    return hash;
  }

  private long value(SpecializedGetters from, int at, DataType type, int column, long place) {
    if (from.isNullAt(at)) {
      return 0;
    } else if (type instanceof FloatType || type instanceof DoubleType) {
      digest.add(column, place, type instanceof FloatType ? from.getFloat(at) : from.getDouble(at));
      return 1;
    } else if (type instanceof ArrayType array) {
      return array(from.getArray(at), array.elementType(), column, place);
    } else if (type instanceof StructType struct) {
      return struct(from.getStruct(at, struct.size()), struct, column, place);
    } else if (type instanceof UserDefinedType<?> udt) {
      return value(from, at, udt.sqlType(), column, place);
    } else if (type instanceof MapType map) {
      return map(from.getMap(at).keyArray(), from.getMap(at).valueArray(), map, column, place);
    }
    Object value = from.get(at, type);
    if (value instanceof Number integer) {
      return Fingerprint.mix(1, integer.longValue());
    } else if (value instanceof UTF8String text) {
      return UnsafeRows.hash(text.getBytes());
    }
    return value instanceof byte[] bytes
        ? UnsafeRows.hash(bytes)
        : Fingerprint.of(value.toString());
  }

  private long array(ArrayData array, DataType element, int column, long place) {
    int length = array.numElements();
    long hash = Fingerprint.mix(2, length);
    if ((element instanceof FloatType || element instanceof DoubleType)
        && array instanceof UnsafeArrayData packed
        && !UnsafeRows.hasNull(packed)) {
      digest.add(column, place, toDoubles(packed, element), length);
      return hash;
    }
    for (int i = 0; i < length; i++) {
      hash = Fingerprint.mix(hash, value(array, i, element, column, Fingerprint.mix(place, i)));
    }
    return hash;
  }

  private double[] toDoubles(UnsafeArrayData array, DataType element) {
    int length = array.numElements();
    doubles = doubles.length < length ? new double[length] : doubles;
    if (element instanceof DoubleType) {
      UnsafeRows.copyElements(array, doubles, 0);
      return doubles;
    }
    floats = floats.length < length ? new float[length] : floats;
    UnsafeRows.copyElements(array, floats, 0);
    for (int i = 0; i < length; i++) {
      doubles[i] = floats[i];
    }
    return doubles;
  }

  /** A map's hash does not depend on the order of its entries. */
  private long map(ArrayData keys, ArrayData values, MapType type, int column, long place) {
    long hash = 3;
    for (int i = 0; i < keys.numElements(); i++) {
      long key = value(keys, i, type.keyType(), column, place);
      int fieldColumn = OutputDigest.column(column, 1);
      hash +=
          Fingerprint.mix(
              key, value(values, i, type.valueType(), fieldColumn, Fingerprint.mix(place, key)));
    }
    return hash;
  }
}
