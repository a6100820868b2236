package io.sparkcollectives.mc2.internal.nearest;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.VectorColumn;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.mc2.Metric;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * The checked arguments of {@code Mc2.recommend}. Each of the three tables may be null.
 *
 * @param exclude pairs of a user and an item
 * @param users the only users that get recommendations
 * @param items the only items that are recommended
 */
public record RecommendCall(
    int k,
    String userCol,
    String itemCol,
    @Nullable Dataset<?> exclude,
    @Nullable Dataset<?> users,
    @Nullable Dataset<?> items,
    GangRequest request) {
  private static final String NAME = "Mc2.recommend";
  private static final DataType IDS = DataTypes.createArrayType(DataTypes.LongType);

  public RecommendCall {
    NearestCall.checkK(k);
  }

  /** Both tables have ALS's columns {@code id} and {@code features}. */
  public Dataset<Row> run(Dataset<?> userFactors, Dataset<?> itemFactors) {
    request.check(userFactors.sparkSession());
    Dataset<Row> queries =
        factors(userFactors, "userFactors", users, userCol)
            .withColumn("excluded", functions.lit(null).cast(IDS));
    if (exclude != null) {
      Column none = functions.lit(null).cast(queries.schema().fields()[1].dataType());
      Dataset<Row> pairs =
          exclude.select(ids(exclude, userCol, "exclude"), ids(exclude, itemCol, "exclude"));
      Dataset<Row> lists =
          new PlanOperator(
                  NAME,
                  "lists of exclusions",
                  input -> input.rows().mapPartitions(UserLists::asExclusions))
              .table(
                  pairs,
                  new StructType().add("id", DataTypes.IntegerType, false).add("excluded", IDS),
                  true);
      queries =
          queries
              .union(lists.select(functions.col("id"), none, functions.col("excluded")))
              .repartition(ConditionColumns.partitions(queries), functions.col("id"))
              .sortWithinPartitions("id");
    }
    Dataset<Row> candidates =
        factors(itemFactors, "itemFactors", items, itemCol)
            .select(
                functions.col("*"),
                functions.lit(null).cast("long").as("key"),
                functions.col("id").cast("long").as("item"));

    Conditions conditions =
        new Conditions(
            null,
            0,
            exclude == null ? Conditions.IdType.NONE : Conditions.IdType.LONG,
            Conditions.PairOrder.ANY);
    SearchSpec spec =
        new SearchSpec(Metric.DOT, k, conditions, "userFactors.features", "itemFactors.features");
    NearestPlan plan = NearestPlan.of(NAME, spec, JoinMode.STRICT, request, false);
    StructType recommendation =
        new StructType().add(itemCol, DataTypes.IntegerType).add("rating", DataTypes.FloatType);
    StructType schema =
        new StructType()
            .add(userCol, DataTypes.IntegerType, false)
            .add("recommendations", DataTypes.createArrayType(recommendation));
    return new PlanOperator(NAME, plan.details(), input -> search(plan, input))
        .table(queries, candidates, schema);
  }

  /** Selects the id and the features, of the ids that {@code subset} has in its column. */
  private static Dataset<Row> factors(
      Dataset<?> table, String argument, @Nullable Dataset<?> subset, String column) {
    Column id = Frames.column(table, "id", argument + "'s column");
    Column features = Frames.column(table, "features", argument + "'s column");
    DataType type = Frames.typeOf(table, id);
    require(
        type instanceof IntegerType,
        "%s has ids of the type %s; expected int, as ALS gives them.",
        argument,
        type.catalogString());
    VectorColumn.of(argument + ".features", Frames.typeOf(table, features));
    Dataset<Row> all =
        table.select(id.as("id"), features.as("features")).where(functions.col("id").isNotNull());
    if (subset == null) {
      return all;
    }
    Dataset<Row> wanted = subset.select(ids(subset, column, "The subset").as("wanted"));
    return all.join(wanted, functions.col("id").equalTo(functions.col("wanted")), "left_semi");
  }

  /** A column of ids as ints. A number that is no int becomes null, as no factor has it. */
  private static Column ids(Dataset<?> table, String name, String argument) {
    Column ids = Frames.column(table, name, argument + "'s column");
    DataType type = Frames.typeOf(table, ids);
    require(
        type instanceof NumericType,
        "%s has the column '%s' of the type %s; expected numbers.",
        argument,
        name,
        type.catalogString());
    Column fits = ids.between(Integer.MIN_VALUE, Integer.MAX_VALUE).and(ids.mod(1).equalTo(0));
    return type instanceof IntegerType ? ids : functions.when(fits, ids.cast("int"));
  }

  private static JavaRDD<InternalRow> search(NearestPlan plan, PlanOperator.Input input) {
    PlanOperator.Table items = input.others().get(0);
    StructType users =
        new StructType()
            .add(input.schema().fields()[0])
            .add(input.schema().fields()[1])
            .add("key", DataTypes.LongType)
            .add("excluded", IDS);
    StructType given = input.schema();
    return plan.run(
            input,
            input.rows().mapPartitions(rows -> UserLists.withExclusions(rows, given)),
            side(plan.spec().queryColumn(), users),
            items.rows(),
            side(plan.spec().itemColumn(), items.schema()))
        .mapPartitions(UserLists::asLists);
  }

  /** A table of the id, the features and the two columns of the conditions. */
  private static JoinSide side(String name, StructType schema) {
    return JoinSide.of(name, schema, 0, new int[] {1, 2, 3}, new int[] {0});
  }
}
