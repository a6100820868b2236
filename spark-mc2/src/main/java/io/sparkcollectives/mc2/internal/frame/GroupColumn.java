package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.util.Comparator;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.ByteType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.types.ShortType;
import org.apache.spark.sql.types.StringType;

/** Reads group keys as text, so that 3, 3L and "3" are one group. */
public record GroupColumn(String name, DataType type) implements Serializable {
  /** Sorts keys by length first, so that numbers are in numeric order. */
  public static final Comparator<String> ORDER =
      Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder());

  public GroupColumn {
    require(
        type instanceof StringType || isInteger(type),
        "Column '%s' is %s; expected integers or strings.",
        name,
        type.catalogString());
  }

  public static boolean isInteger(DataType type) {
    return type instanceof ByteType
        || type instanceof ShortType
        || type instanceof IntegerType
        || type instanceof LongType;
  }

  /** Returns the row's value, whose {@code toString} is the key. */
  public Object value(InternalRow row, int ordinal) {
    if (row.isNullAt(ordinal)) {
      throw Checks.badArgument("Column '%s' holds null; expected a group in every row.", name);
    }
    return row.get(ordinal, type);
  }
}
