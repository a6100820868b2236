package io.sparkcollectives.internal.spark.plan;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * An operator as a node of a query plan. Putting it into a plan reads no rows, and each query sees
 * the data and the settings of its own time.
 *
 * @param name the call, such as {@code Mc2.gramian}
 * @param details for explain and the SQL tab, until a query says more
 * @param run gives the output rows, lazily. It is run on the driver, once for each query
 * @param version stands for the files that it reads, so that Spark takes no cached result of others
 */
public record PlanOperator(
    String name, String details, Function<Input, JavaRDD<InternalRow>> run, Object version) {
  public PlanOperator(String name, String details, Function<Input, JavaRDD<InternalRow>> run) {
    this(name, details, run, "");
  }

  public PlanOperator withVersion(Object files) {
    return new PlanOperator(name, details, run, files);
  }

  /** Rows, which Spark reuses, and their columns. */
  public record Table(JavaRDD<InternalRow> rows, StructType schema) {}

  /**
   * The node's input in one query. Spark leaves out the columns that nothing reads.
   *
   * @param read where the operator's columns stand, in the order in which it named them
   * @param kept the columns that go on, before the operator's own
   * @param others its further tables, such as weights
   * @param describe takes the details that the plan shows from now on
   * @param enclosed for {@link #enclosing}: runs the enclosed part of the plan on other rows
   */
  public record Input(
      SparkSession session,
      JavaRDD<InternalRow> rows,
      StructType schema,
      int[] read,
      int[] kept,
      List<Table> others,
      NodeMetrics metrics,
      Consumer<String> describe,
      UnaryOperator<JavaRDD<InternalRow>> enclosed) {
    /** A gang on the rows, whose traffic the node shows. */
    public GangJob<InternalRow> gang(String call, GangRequest request) {
      return GangJob.on(session, rows).named(call).requested(request).metered(metrics);
    }
  }

  /**
   * The input's rows in their order, with one more column. Spark filters, limits and prunes them
   * before the operator where it can, and leaves the operator out if its column is not read.
   *
   * @param others further tables, which each query reads anew
   * @param read the positions of the columns that it needs
   * @param bytes what its column adds to a row
   */
  public Dataset<Row> addColumn(
      Dataset<Row> rows,
      List<Dataset<Row>> others,
      List<Integer> read,
      StructField column,
      long bytes) {
    return Plans.frame(
        rows,
        others,
        new OperatorNode.Form(this, OptionalLong.of(bytes), true, OperatorNode.Kind.PLAIN),
        read,
        List.of(column));
  }

  /**
   * New rows, made from all of the input's.
   *
   * @param small whether the result is, as a rule, no larger than the input
   */
  public Dataset<Row> table(Dataset<?> rows, StructType schema, boolean small) {
    return table(rows, schema, small, OperatorNode.Kind.PLAIN);
  }

  private Dataset<Row> table(
      Dataset<?> rows, StructType schema, boolean small, OperatorNode.Kind kind) {
    refuseStream(rows, name);
    return Plans.frame(
        rows,
        List.of(),
        new OperatorNode.Form(this, OptionalLong.empty(), small, kind),
        IntStream.range(0, rows.schema().size()).boxed().toList(),
        List.of(schema.fields()));
  }

  /** New rows that are made from no other table. */
  public Dataset<Row> source(SparkSession session, StructType schema) {
    return table(session.range(0, 1, 1, 1), schema, false);
  }

  /**
   * Encloses the part of a plan above the nearest operator below, which never runs. This operator
   * reads that one's input, and gives the enclosed part its rows.
   */
  public Dataset<Row> enclosing(Dataset<Row> plan) {
    return table(plan, plan.schema(), false, OperatorNode.Kind.ENCLOSING);
  }

  /**
   * Pairs the rows of two tables, and adds a column. The operator must match every left row, or
   * none. In its {@link Input} the right table is the one further table, whose columns count on
   * from the left's. Spark prunes both tables, and filters the left first where it can.
   *
   * @param leftKey the position of the column that it reads
   */
  public Dataset<Row> join(
      Dataset<Row> left, int leftKey, Dataset<Row> right, int rightKey, StructField column) {
    return JoinPlans.join(left, leftKey, right, rightKey, column, this);
  }

  /**
   * Takes the place of a join of Spark's own, and adds no column.
   *
   * @param keys the value that the operator reads of the join's left table, and of its right
   * @param identity equal for operators that give the same result
   */
  public LogicalPlan replaceJoin(
      SparkSession session, LogicalPlan join, List<Expression> keys, Object identity) {
    return JoinPlans.replace(session, join, keys, identity, this);
  }

  /** For a call that runs a gang. */
  public static void refuseStream(Dataset<?> rows, String call) {
    require(
        !rows.isStreaming(),
        "%s cannot run on a stream, because its ranks need all their rows; call it in foreachBatch.",
        call);
  }
}
