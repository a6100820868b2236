package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.util.Checks;
import java.util.List;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.DataType;

/**
 * An operator's input table, in which each value that the operator reads is a top-level column.
 *
 * @param ordinals the positions of those columns, in the order of the calls of {@link #with}
 * @param added the temporary columns that the result must not have
 */
public record InputRows(Dataset<Row> data, List<Integer> ordinals, List<String> added) {
  /** Refuses an output column that exists already. {@code argument} names it in the error. */
  public static InputRows of(Dataset<Row> data, String argument, String outputCol) {
    for (String name : Checks.present(data, "rows").columns()) {
      require(
          !isSameName(data, name, outputCol),
          "%s is '%s', but the input already has a column '%s'; expected a new name.",
          argument,
          outputCol,
          name);
    }
    return new InputRows(data, List.of(), List.of());
  }

  /** Resolves one more column that the operator reads. */
  public InputRows with(String argument, String name) {
    Column wanted = Frames.column(data, name, argument);
    int ordinal = Frames.ordinalOf(data, wanted);
    if (ordinal >= 0) {
      return new InputRows(data, plus(ordinals, ordinal), added);
    }
    return withComputed(wanted);
  }

  /** Adds a temporary column that the operator reads. */
  public InputRows withComputed(Column values) {
    String helper = temporaryName();
    return new InputRows(
        data.withColumn(helper, values), plus(ordinals, data.schema().size()), plus(added, helper));
  }

  /** Keeps a column in its place, but leaves it out of the result. */
  public InputRows hiding(String name) {
    String helper = temporaryName();
    return new InputRows(data.withColumnRenamed(name, helper), ordinals, plus(added, helper));
  }

  /** The same columns in their places, with other names or other rows. */
  public InputRows over(Dataset<Row> changed) {
    return new InputRows(changed, ordinals, added);
  }

  public static String temporaryName() {
    return "mc2_" + UUID.randomUUID().toString().replace('-', '_');
  }

  /** Whether Spark takes two names of columns for the same. */
  public static boolean isSameName(Dataset<?> data, String one, String other) {
    return Boolean.parseBoolean(data.sparkSession().conf().get("spark.sql.caseSensitive"))
        ? one.equals(other)
        : one.equalsIgnoreCase(other);
  }

  private static <T> List<T> plus(List<T> list, T last) {
    return Stream.concat(list.stream(), Stream.of(last)).toList();
  }

  public DataType typeOf(int index) {
    return data.schema().fields()[ordinals.get(index)].dataType();
  }
}
