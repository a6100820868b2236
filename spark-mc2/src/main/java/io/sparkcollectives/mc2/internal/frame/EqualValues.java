package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.StructType;

/** Casts columns so that values which Spark takes for equal have equal bytes. */
public final class EqualValues {
  private EqualValues() {}

  /**
   * The type in which Spark would compare two columns. Refuses one whose equal values can differ.
   *
   * @param what names the columns in errors
   */
  public static DataType commonType(
      SparkSession session, DataType one, DataType other, String what) {
    DataType common = one;
    if (!one.equals(other)) {
      try {
        common = empty(session, one).union(empty(session, other)).schema().fields()[0].dataType();
      } catch (Exception e) {
        throw new IllegalArgumentException(
            "%s has the types %s and %s; expected types that can be compared."
                .formatted(what, one.catalogString(), other.catalogString()),
            e);
      }
    }
    require(
        isFloating(common) || hasOneForm(common),
        "%s is %s; expected numbers, strings without a collation, binaries, dates or times, or arrays or structs of those without floats.",
        what,
        common.catalogString());
    return common;
  }

  private static Dataset<Row> empty(SparkSession session, DataType type) {
    return session.createDataFrame(List.of(), new StructType().add("value", type));
  }

  public static boolean isFloating(DataType type) {
    return type instanceof FloatType || type instanceof DoubleType;
  }

  private static boolean hasOneForm(DataType type) {
    if (type instanceof ArrayType array) {
      return hasOneForm(array.elementType());
    } else if (type instanceof StructType struct) {
      return Stream.of(struct.fields()).allMatch(field -> hasOneForm(field.dataType()));
    }
    return type.catalogString()
        .matches("boolean|(tiny|small|big)?int|decimal.*|string|binary|date|time.*|void");
  }

  /** Casts to a {@link #commonType}. Adding 0 turns -0.0 into 0.0. */
  public static Column as(Column values, DataType type) {
    Column cast = values.cast(type);
    return isFloating(type)
        ? functions.nanvl(cast.plus(0), functions.lit(Double.NaN)).cast(type)
        : cast;
  }
}
