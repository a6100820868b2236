package io.sparkcollectives.spi.spark;

import static io.sparkcollectives.spi.Checks.require;

import io.sparkcollectives.internal.spark.plan.NodeBody;
import io.sparkcollectives.internal.spark.plan.Plans;
import java.util.List;
import java.util.Map;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * Puts an operator into a DataFrame's plan. That reads no rows, and each query sees the data and
 * the settings of its own time.
 */
public final class PlanNodes {
  private PlanNodes() {}

  /**
   * The input's rows in their order, with one more column. Spark filters, limits and prunes them
   * before the operator where it can, and leaves the operator out if its column is not read.
   *
   * @param others further tables, which each query reads anew
   * @param read the positions of the columns that it needs
   * @param bytes what its column adds to a row
   */
  public static Dataset<Row> withColumn(
      Dataset<Row> rows,
      List<Dataset<Row>> others,
      List<Integer> read,
      StructField column,
      long bytes,
      PlanOperator operator) {
    TableFunctions.register(rows.sparkSession());
    return Plans.withColumn(rows, others, read, column, bytes, new Body(operator));
  }

  /**
   * New rows, made from all of the input's.
   *
   * @param small whether the result is, as a rule, no larger than the input
   */
  public static Dataset<Row> table(
      Dataset<?> rows, StructType schema, boolean small, PlanOperator operator) {
    refuseStream(rows, operator.name());
    TableFunctions.register(rows.sparkSession());
    return Plans.table(rows, schema, small, new Body(operator));
  }

  /** The same for rows that are made from nothing else. */
  public static Dataset<Row> source(
      SparkSession session, StructType schema, PlanOperator operator) {
    return table(session.range(0, 1, 1, 1), schema, false, operator);
  }

  /** For a call that runs a gang. */
  public static void refuseStream(Dataset<?> rows, String call) {
    require(
        !rows.isStreaming(),
        "%s cannot run on a stream, because its ranks need all their rows; call it in foreachBatch.",
        call);
  }

  static final class Body implements NodeBody {
    private final PlanOperator operator;

    Body(PlanOperator operator) {
      this.operator = operator;
    }

    @Override
    public String name() {
      return operator.name();
    }

    @Override
    public String describe() {
      return operator.details();
    }

    @Override
    public Object version() {
      return operator.version();
    }

    @Override
    public Map<String, Unit> metrics() {
      return NodeMetrics.all();
    }

    @Override
    public RDD<InternalRow> run(Query query) {
      return operator
          .run()
          .apply(
              new PlanOperator.Input(
                  query.session(),
                  query.table().rows().toJavaRDD(),
                  query.table().schema(),
                  query.read(),
                  query.kept(),
                  query.others().stream()
                      .map(
                          other -> new PlanOperator.Table(other.rows().toJavaRDD(), other.schema()))
                      .toList(),
                  new NodeMetrics(query.metrics()),
                  query.describe()))
          .rdd();
    }
  }
}
