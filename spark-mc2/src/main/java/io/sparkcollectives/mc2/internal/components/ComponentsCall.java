package io.sparkcollectives.mc2.internal.components;

import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.frame.EqualValues;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** The checked arguments of {@code Mc2.connectedComponents}. */
public record ComponentsCall(String aCol, String bCol, GangRequest request)
    implements Serializable {
  public static final ComponentsCall DEFAULT =
      new ComponentsCall("id_a", "id_b", GangRequest.DEFAULT);

  static final String NAME = "Mc2.connectedComponents";

  public ComponentsCall with(GangRequest given) {
    return new ComponentsCall(aCol, bCol, given);
  }

  public Dataset<Row> transform(Dataset<Row> pairs) {
    request.check(Checks.present(pairs, "pairs").sparkSession());
    Column a = Frames.column(pairs, aCol, "The first column of ids");
    Column b = Frames.column(pairs, bCol, "The second column of ids");
    DataType type =
        EqualValues.commonType(
            pairs.sparkSession(),
            Frames.typeOf(pairs, a),
            Frames.typeOf(pairs, b),
            "The pair of '%s' and '%s'".formatted(aCol, bCol));
    Dataset<Row> ends =
        pairs.select(EqualValues.as(a, type).as("a"), EqualValues.as(b, type).as("b"));
    StructType labelled =
        new StructType().add("id", type).add("label", DataTypes.IntegerType, false);
    return new PlanOperator(NAME, request.describe(), input -> run(input, labelled))
        .table(ends, labelled, false)
        // Spark knows the order of every type, so it finds the lowest id of each label.
        .selectExpr("id", "min(id) OVER (PARTITION BY label) AS component");
  }

  private JavaRDD<InternalRow> run(PlanOperator.Input input, StructType labelled) {
    StructType schema = input.schema();
    List<String> names = List.of(aCol, bCol);
    return input
        .gang(NAME, request)
        .preferring(input.session().sparkContext().defaultParallelism())
        .place(Placement.inOrder(schema))
        .lazy(
            (comm, rows) -> new ComponentLabels(comm, schema, names).of(rows.iterator()), labelled);
  }
}
