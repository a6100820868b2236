package io.sparkcollectives.mc2.internal.nearest;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.mc2.internal.frame.EqualValues;
import io.sparkcollectives.mc2.internal.frame.InputRows;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/** Adds the two columns of {@link Conditions} to the tables of a search. */
final class ConditionColumns {
  private static final Column ABSENT = functions.lit(null).cast("long");

  /** A search's two tables. */
  record Sides(InputRows queries, InputRows items, Conditions.IdType ids) {}

  private ConditionColumns() {}

  /**
   * Drops the rows with a null in their key.
   *
   * @param excludeCol null for no exclusions
   */
  static Sides add(
      InputRows queries,
      InputRows items,
      List<String> on,
      String idCol,
      @Nullable String excludeCol) {
    if (on.isEmpty() && excludeCol == null) {
      return new Sides(queries, items, Conditions.IdType.NONE);
    }
    List<DataType> types = keyTypes(queries.data(), items.data(), on);
    InputRows left = withKey(queries, on, types);
    InputRows right = withKey(items, on, types);
    if (excludeCol == null) {
      return new Sides(
          left.withComputed(ABSENT), right.withComputed(ABSENT), Conditions.IdType.NONE);
    }
    Column id = Frames.column(right.data(), idCol, "idCol");
    Column given = Frames.column(left.data(), excludeCol, "excludeCol");
    Column excluded =
        Frames.typeOf(left.data(), given) instanceof ArrayType ? given : functions.array(given);
    DataType type =
        EqualValues.commonType(
            left.data().sparkSession(),
            Frames.typeOf(right.data(), id),
            ((ArrayType) Frames.typeOf(left.data(), excluded)).elementType(),
            "The pair of '%s' and '%s'".formatted(idCol, excludeCol));
    require(
        !(type instanceof ArrayType || type instanceof StructType),
        "idCol '%s' is %s; expected a single value.",
        idCol,
        type.catalogString());
    boolean whole = type.catalogString().endsWith("int");
    DataType written = whole ? DataTypes.LongType : DataTypes.StringType;
    Column cast =
        EqualValues.isFloating(type)
            ? functions.transform(excluded, each -> EqualValues.as(each, type))
            : excluded.cast(DataTypes.createArrayType(type));
    return new Sides(
        left.withComputed(functions.sort_array(cast.cast(DataTypes.createArrayType(written)))),
        right.withComputed(EqualValues.as(id, type).cast(written)),
        whole ? Conditions.IdType.LONG : Conditions.IdType.STRING);
  }

  /**
   * Prepares a table that meets itself. Its rows are sorted by {@code order}, so that a task which
   * runs again finds them in the same places, and with that the same pairs.
   */
  static InputRows addForPairs(InputRows rows, List<String> on, Column... order) {
    if (on.isEmpty()) {
      return rows.over(rows.data().sortWithinPartitions(order));
    }
    InputRows keyed = withKey(rows, on, keyTypes(rows.data(), rows.data(), on));
    return keyed.over(byKey(keyed.data(), keyed, order)).withComputed(ABSENT);
  }

  private static List<DataType> keyTypes(
      Dataset<Row> queries, Dataset<Row> items, List<String> on) {
    return on.stream()
        .map(
            name ->
                EqualValues.commonType(
                    queries.sparkSession(),
                    Frames.typeOf(queries, Frames.column(queries, name, "on")),
                    Frames.typeOf(items, Frames.column(items, name, "on")),
                    "The key '" + name + "'"))
        .toList();
  }

  private static InputRows withKey(InputRows rows, List<String> on, List<DataType> types) {
    if (on.isEmpty()) {
      return rows.withComputed(ABSENT);
    }
    Column[] parts = new Column[on.size()];
    Arrays.setAll(parts, i -> EqualValues.as(rows.data().col(on.get(i)), types.get(i)));
    Column complete = Stream.of(parts).map(Column::isNotNull).reduce(Column::and).orElseThrow();
    return rows.over(rows.data().where(complete)).withComputed(functions.struct(parts));
  }

  /**
   * The partitions of a shuffle that feeds a search. Spark's default of 200 would take seconds on a
   * few cores.
   */
  static int partitions(Dataset<?> data) {
    return 2 * data.sparkSession().sparkContext().defaultParallelism();
  }

  /** Sorts by the key, which is the column that {@code keyed} has added last. */
  private static Dataset<Row> byKey(Dataset<Row> data, InputRows keyed, Column... then) {
    Column key = functions.col(keyed.added().get(keyed.added().size() - 1));
    // Spark sorts fastest by a number.
    Stream<Column> first = Stream.of(functions.xxhash64(key), key);
    return data.repartition(partitions(data), key)
        .sortWithinPartitions(Stream.concat(first, Stream.of(then)).toArray(Column[]::new));
  }
}
