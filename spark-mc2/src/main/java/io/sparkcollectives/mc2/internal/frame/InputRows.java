package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Checks;
import java.util.List;
import java.util.OptionalInt;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;

/**
 * An operator's input, with what it reads as columns of their own.
 *
 * @param ordinals where those columns stand, in the order in which they were asked for
 * @param added helper columns, for those that are fields of structs
 */
public record InputRows(
    Dataset<Row> data, String outputCol, List<Integer> ordinals, List<String> added) {
  /** For statistics. Too low a guess could have a large result broadcast. */
  private static final int USUAL_WIDTH = 1024;

  static InputRows of(Dataset<Row> given, String outputCol) {
    return of(given, "outputCol", outputCol);
  }

  /** {@code argument} is the one that names the new column. */
  public static InputRows of(Dataset<Row> given, String argument, String outputCol) {
    boolean caseSensitive =
        Boolean.parseBoolean(
            Checks.present(given, "rows").sparkSession().conf().get("spark.sql.caseSensitive"));
    for (String name : given.columns()) {
      require(
          !(caseSensitive ? name.equals(outputCol) : name.equalsIgnoreCase(outputCol)),
          "%s is '%s', but the input already has a column '%s'; expected a new name.",
          argument,
          outputCol,
          name);
    }
    return new InputRows(given, outputCol, List.of(), List.of());
  }

  public InputRows with(String argument, String name) {
    Column wanted = Frames.column(data, name, argument);
    int ordinal = Frames.ordinalOf(data, wanted);
    if (ordinal >= 0) {
      return new InputRows(data, outputCol, plus(ordinals, ordinal), added);
    }
    String helper = "mc2_" + UUID.randomUUID().toString().replace('-', '_');
    return new InputRows(
        data.withColumn(helper, wanted),
        outputCol,
        plus(ordinals, data.schema().size()),
        plus(added, helper));
  }

  private static <T> List<T> plus(List<T> list, T last) {
    return Stream.concat(list.stream(), Stream.of(last)).toList();
  }

  public DataType typeOf(int asked) {
    return data.schema().fields()[ordinals.get(asked)].dataType();
  }

  /**
   * The rows with the operator's column.
   *
   * @param width the most values in one row of it, if that is known yet
   */
  Dataset<Row> result(
      List<Dataset<Row>> parameters,
      ElementType precision,
      OptionalInt width,
      PlanOperator operator) {
    ElementType values = Device.accumulatorOf(precision);
    StructField column =
        DataTypes.createStructField(outputCol, VectorColumn.sqlType(values), false);
    return operator
        .addColumn(
            data, parameters, ordinals, column, (long) width.orElse(USUAL_WIDTH) * values.bytes())
        .drop(added.toArray(String[]::new));
  }
}
