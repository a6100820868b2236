package io.sparkcollectives.internal.rows;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.ByteType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.types.NumericType;
import org.jspecify.annotations.Nullable;

/**
 * Reads a column of numeric arrays or MLlib vectors.
 *
 * @param array null for MLlib's vectors
 */
public record VectorColumn(String name, @Nullable ArrayType array) implements Serializable {
  private static final Set<String> MLLIB_TYPES =
      Set.of("org.apache.spark.ml.linalg.VectorUDT", "org.apache.spark.mllib.linalg.VectorUDT");

  /** Refuses a column of any other type. */
  public static VectorColumn of(String name, DataType type) {
    if (MLLIB_TYPES.contains(type.getClass().getName())) {
      return new VectorColumn(name, null);
    }
    require(
        type instanceof ArrayType given && given.elementType() instanceof NumericType,
        "Column '%s' is %s; expected an array of numbers, or an ml or mllib vector.",
        name,
        type.catalogString());
    return new VectorColumn(name, (ArrayType) type);
  }

  /** The column's element type: INT64 for all integers, and FLOAT64 for decimals too. */
  public ElementType type() {
    DataType element = array == null ? DataTypes.DoubleType : array.elementType();
    if (element instanceof FloatType) {
      return ElementType.FLOAT32;
    }
    return element instanceof DoubleType || element instanceof DecimalType
        ? ElementType.FLOAT64
        : ElementType.INT64;
  }

  /** Whether a row may hold a sparse vector. */
  public boolean mayBeSparse() {
    return array == null;
  }

  /** Gives the place for a vector's values, as a part of a Java array of any floating type. */
  public interface Target {
    Span roomFor(int length);

    /** Gives room for only the entries of a sparse vector, or null to get it as a dense one. */
    default @Nullable Span roomForEntries(int length, int entries) {
      return null;
    }
  }

  /**
   * Copies a row's vector straight to its place, converting it if need be.
   *
   * @return the indices of the entries if the target has taken just those, and else null
   */
  public int @Nullable [] readInto(InternalRow row, int ordinal, Target target) {
    UnsafeArrayData packed = floatingElements(row, ordinal);
    if (packed != null) {
      Span room = target.roomFor(packed.numElements());
      if (room.type() == type()) {
        UnsafeRows.copyElements(packed, room.array(), room.offset());
      } else {
        read(row, ordinal).copyTo(room);
      }
      return null;
    }
    RowVector vector = read(row, ordinal);
    Span entries =
        vector.indices() == null
            ? null
            : target.roomForEntries(vector.length(), vector.values().count());
    if (entries == null) {
      vector.copyTo(target.roomFor(vector.length()));
      return null;
    }
    vector.values().copyTo(entries);
    return vector.indices();
  }

  /** The length of a row's vector. */
  public int length(InternalRow row, int ordinal) {
    return read(row, ordinal).length();
  }

  /** Whether the vector or one of its elements is null, which reading would refuse. */
  public boolean hasNull(InternalRow row, int ordinal) {
    return row.isNullAt(ordinal) || (array != null && firstNull(row.getArray(ordinal), array) >= 0);
  }

  private static int firstNull(ArrayData data, ArrayType type) {
    boolean mayHaveNull =
        data instanceof UnsafeArrayData packed ? UnsafeRows.hasNull(packed) : type.containsNull();
    return mayHaveNull
        ? IntStream.range(0, data.numElements()).filter(data::isNullAt).findFirst().orElse(-1)
        : -1;
  }

  /**
   * Refuses a vector of another length.
   *
   * @param because ends the message, such as "as in other rows"
   */
  public int checkLength(int length, int expected, Supplier<String> because) {
    if (length != expected) {
      throw Checks.badArgument(
          "Column '%s' holds a vector of length %d; expected %d, %s.",
          name, length, expected, because.get());
    }
    return length;
  }

  /** Refuses NaN and infinity among values that {@link #readInto} has copied, with its indices. */
  public void checkFinite(Span values, int @Nullable [] indices) {
    Object elements = values.array();
    for (int i = 0, at = values.offset(); i < values.count(); i++, at++) {
      double value = elements instanceof double[] doubles ? doubles[at] : ((float[]) elements)[at];
      if (!(Math.abs(value) <= Double.MAX_VALUE)) {
        throw Checks.badArgument(
            "Column '%s' holds a vector with %s at index %d; expected a finite number.",
            name, value, indices == null ? i : indices[i]);
      }
    }
  }

  /** Gives the vector's elements if they are packed floats or doubles with no null; else null. */
  private @Nullable UnsafeArrayData floatingElements(InternalRow row, int ordinal) {
    if (row.isNullAt(ordinal)) {
      return null;
    } else if (array == null) {
      InternalRow struct = row.getStruct(ordinal, 4);
      return struct.getByte(0) != 0 && struct.getArray(3) instanceof UnsafeArrayData values
          ? values
          : null;
    }
    boolean floating =
        array.elementType() instanceof FloatType || array.elementType() instanceof DoubleType;
    return floating
            && row.getArray(ordinal) instanceof UnsafeArrayData values
            && !UnsafeRows.hasNull(values)
        ? values
        : null;
  }

  /** Copies a row's vector, in a type that holds its values exactly unless they are decimals. */
  public RowVector read(InternalRow row, int ordinal) {
    if (row.isNullAt(ordinal)) {
      throw Checks.badArgument("Column '%s' holds null; expected a vector in every row.", name);
    }
    if (array != null) {
      Span values = Span.of(elements(row.getArray(ordinal), array));
      return new RowVector(values.count(), null, values);
    }
    // Both of MLlib's types are stored as (0 if sparse, size, indices, values).
    InternalRow struct = row.getStruct(ordinal, 4);
    Span values = Span.of(Tensor.of(struct.getArray(3).toDoubleArray()));
    return struct.getByte(0) == 0
        ? new RowVector(struct.getInt(1), struct.getArray(2).toIntArray(), values)
        : new RowVector(values.count(), null, values);
  }

  private Tensor elements(ArrayData data, ArrayType type) {
    int length = data.numElements();
    int missing = firstNull(data, type);
    if (missing >= 0) {
      throw Checks.badArgument(
          "Column '%s' holds a vector with null at index %d; expected a number.", name, missing);
    }
    DataType element = type.elementType();
    if (element instanceof FloatType) {
      return Tensor.of(data.toFloatArray());
    } else if (element instanceof DoubleType) {
      return Tensor.of(data.toDoubleArray());
    } else if (element instanceof LongType) {
      return Tensor.of(data.toLongArray());
    } else if (element instanceof IntegerType) {
      return Tensor.of(data.toIntArray());
    } else if (element instanceof ByteType) {
      return Tensor.of(data.toByteArray());
    } else if (element instanceof DecimalType decimal) {
      return Tensor.of(
          IntStream.range(0, length)
              .mapToDouble(i -> data.getDecimal(i, decimal.precision(), decimal.scale()).toDouble())
              .toArray());
    }
    return Tensor.of(IntStream.range(0, length).map(data::getShort).toArray());
  }

  /** The column type for values of INT64, FLOAT32 or FLOAT64. */
  public static DataType sqlType(ElementType type) {
    DataType element =
        switch (type) {
          case INT64 -> DataTypes.LongType;
          case FLOAT32 -> DataTypes.FloatType;
          default -> DataTypes.DoubleType;
        };
    return DataTypes.createArrayType(element, false);
  }

  /** A value for a column of {@link #sqlType}. */
  public static ArrayData write(Span values) {
    Object elements = values.compactArray();
    return switch (values.type()) {
      case INT64 -> UnsafeArrayData.fromPrimitiveArray((long[]) elements);
      case FLOAT32 -> UnsafeArrayData.fromPrimitiveArray((float[]) elements);
      default -> UnsafeArrayData.fromPrimitiveArray((double[]) elements);
    };
  }

  /**
   * A dense or sparse vector, as read from one row.
   *
   * @param indices the positions of the values; null if the vector is dense
   */
  public record RowVector(int length, int @Nullable [] indices, Span values) {
    /** Fills the target, converting to its type. */
    public void copyTo(Span target) {
      dense().copyTo(target);
    }

    public Span dense() {
      if (indices == null) {
        return values;
      }
      double[] given = (double[]) values.array();
      double[] all = new double[length];
      for (int i = 0; i < indices.length; i++) {
        all[indices[i]] = given[i];
      }
      return Span.of(Tensor.of(all));
    }
  }
}
