package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.gang.Scala;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.types.StructField;

/**
 * An operator's input, with its group and its vector as columns of their own.
 *
 * @param added helper columns, for those that are fields of structs
 */
record InputRows(Dataset<Row> data, RowReader reader, List<String> added) {
  static InputRows of(Dataset<Row> given, String groupCol, String inputCol, String outputCol) {
    boolean caseSensitive =
        Boolean.parseBoolean(given.sparkSession().conf().get("spark.sql.caseSensitive"));
    for (String name : given.columns()) {
      require(
          !(caseSensitive ? name.equals(outputCol) : name.equalsIgnoreCase(outputCol)),
          "outputCol is '%s', but the input already has a column '%s'; expected a new name.",
          outputCol,
          name);
    }
    List<Column> wanted =
        List.of(
            Frames.column(given, groupCol, "groupCol"), Frames.column(given, inputCol, "inputCol"));
    Dataset<Row> data = given;
    List<String> added = new ArrayList<>();
    int[] ordinals = new int[wanted.size()];
    for (int i = 0; i < wanted.size(); i++) {
      ordinals[i] = ids(given).indexOf(ids(given.select(wanted.get(i))).get(0));
      if (ordinals[i] < 0) {
        String name = "mc2_" + UUID.randomUUID().toString().replace('-', '_');
        ordinals[i] = data.schema().size();
        data = data.withColumn(name, wanted.get(i));
        added.add(name);
      }
    }
    StructField[] fields = data.schema().fields();
    RowReader reader =
        new RowReader(
            new GroupColumn(groupCol, fields[ordinals[0]].dataType()),
            ordinals[0],
            VectorColumn.of(inputCol, fields[ordinals[1]].dataType()),
            ordinals[1]);
    return new InputRows(data, reader, added);
  }

  private static List<?> ids(Dataset<Row> data) {
    return Scala.list(data.queryExecution().analyzed(), "output", Attribute.class).stream()
        .map(Attribute::exprId)
        .toList();
  }
}
