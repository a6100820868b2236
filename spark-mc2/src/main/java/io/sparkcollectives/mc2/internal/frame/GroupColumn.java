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
record GroupColumn(String name, DataType type) implements Serializable {
  /** Numbers come in their own order. */
  static final Comparator<String> ORDER =
      Comparator.comparingInt(String::length).thenComparing(Comparator.naturalOrder());

  GroupColumn {
    require(
        type instanceof StringType || isInteger(type),
        "Column '%s' is %s; expected integers or strings.",
        name,
        type.catalogString());
  }

  static boolean isInteger(DataType type) {
    return type instanceof ByteType
        || type instanceof ShortType
        || type instanceof IntegerType
        || type instanceof LongType;
  }

  /** Its text is the key. */
  Object value(InternalRow row, int ordinal) {
    if (row.isNullAt(ordinal)) {
      throw Checks.badArgument("Column '%s' holds null; expected a group in every row.", name);
    }
    return row.get(ordinal, type);
  }
}
