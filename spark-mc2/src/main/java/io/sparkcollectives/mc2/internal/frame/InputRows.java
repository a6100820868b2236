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
 * @param added the temporary columns that were added for fields of structs
 */
public record InputRows(Dataset<Row> data, List<Integer> ordinals, List<String> added) {
  /** Refuses an output column that exists already. {@code argument} names it in the error. */
  public static InputRows of(Dataset<Row> data, String argument, String outputCol) {
    boolean caseSensitive =
        Boolean.parseBoolean(
            Checks.present(data, "rows").sparkSession().conf().get("spark.sql.caseSensitive"));
    for (String name : data.columns()) {
      require(
          !(caseSensitive ? name.equals(outputCol) : name.equalsIgnoreCase(outputCol)),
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
    String helper = "mc2_" + UUID.randomUUID().toString().replace('-', '_');
    return new InputRows(
        data.withColumn(helper, wanted), plus(ordinals, data.schema().size()), plus(added, helper));
  }

  private static <T> List<T> plus(List<T> list, T last) {
    return Stream.concat(list.stream(), Stream.of(last)).toList();
  }

  public DataType typeOf(int index) {
    return data.schema().fields()[ordinals.get(index)].dataType();
  }
}
