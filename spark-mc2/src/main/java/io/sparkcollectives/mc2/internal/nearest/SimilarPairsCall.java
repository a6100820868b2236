package io.sparkcollectives.mc2.internal.nearest;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.frame.EqualValues;
import io.sparkcollectives.mc2.internal.frame.InputRows;
import java.io.Serializable;
import java.util.List;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** The checked arguments of {@code Mc2.similarPairs}. */
public record SimilarPairsCall(String column, String idCol, SearchOptions options)
    implements Serializable {
  public SimilarPairsCall {
    Checks.present(column, "column");
    Checks.present(idCol, "idCol");
  }

  public Dataset<Row> transform(Dataset<Row> data) {
    options.request().check(Checks.present(data, "df").sparkSession());
    PlanOperator.refuseStream(data, "Mc2.similarPairs");
    require(
        options.threshold() != null,
        "There is no threshold, so every pair would match; expected one.");
    SearchSpec spec = options.spec(SearchSpec.UNLIMITED, Conditions.IdType.NONE, column, column);
    Column id = Frames.column(data, idCol, "idCol");
    Column vector = Frames.column(data, column, "column");
    VectorColumn vectors = VectorColumn.of(column, Frames.typeOf(data, vector));
    DataType idType = Frames.typeOf(data, id);
    var unused =
        EqualValues.commonType(data.sparkSession(), idType, idType, "idCol '" + idCol + "'");

    InputRows read =
        new InputRows(data, List.of(), List.of()).withComputed(id).withComputed(vector);
    Column[] order = {
      functions.col(read.added().get(0)), functions.xxhash64(functions.col(read.added().get(1)))
    };
    InputRows sorted = ConditionColumns.addForPairs(read, options.on(), order);
    Dataset<Row> rows =
        sorted.data().select(sorted.added().stream().map(functions::col).toArray(Column[]::new));

    NearestPlan plan =
        NearestPlan.of("Mc2.similarPairs", spec, JoinMode.STRICT, options.request(), false);
    PlanOperator operator =
        new PlanOperator(
            plan.choice().call(),
            plan.details(),
            input -> {
              JoinSide side =
                  new JoinSide(
                      input.schema(),
                      1,
                      vectors,
                      List.of(0),
                      options.on().isEmpty() ? List.of() : List.of(2, 3));
              return plan.run(input, null, side, input.rows(), side);
            });
    Dataset<Row> pairs =
        operator.table(
            rows,
            new StructType()
                .add("a", idType)
                .add("b", idType)
                .add("score", DataTypes.DoubleType, false),
            false);
    Column a = functions.col("a");
    Column b = functions.col("b");
    // A null comes first, as in a sort.
    Column inOrder = a.isNull().or(a.leq(b));
    return pairs.select(
        functions.when(inOrder, a).otherwise(b).as("id_a"),
        functions.when(inOrder, b).otherwise(a).as("id_b"),
        functions.col("score").as(options.scoreCol()));
  }
}
