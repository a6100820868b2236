package io.sparkcollectives.internal.spark.plan;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Metrics;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.plan.OperatorNode.Definition;
import io.sparkcollectives.internal.spark.plan.OperatorNode.NodeKind;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * An operator as a node of a query plan. Putting it into a plan reads no rows, and each query sees
 * the data and the settings of its own time.
 *
 * @param name the call, such as {@code Mc2.gramian}
 * @param details the text for explain and the SQL tab, until a query replaces it
 * @param run gives the output rows, lazily. It is called on the driver, once for each query
 * @param version identifies the files that the operator reads, so that a cached result of other
 *     files is not used
 */
public record PlanOperator(
    String name, String details, Function<Input, JavaRDD<InternalRow>> run, Object version) {
  public PlanOperator(String name, String details, Function<Input, JavaRDD<InternalRow>> run) {
    this(name, details, run, "");
  }

  /** A table's rows and schema. Spark reuses the row objects. */
  public record Table(JavaRDD<InternalRow> rows, StructType schema) {}

  /**
   * The node's input in one query. Spark leaves out the columns that nothing reads.
   *
   * @param read the positions of the operator's input columns, in the order in which it named them
   * @param kept the positions of the columns that the output has before the operator's own
   * @param others further tables, such as weights
   * @param describe replaces the details that the plan shows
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
    /** Starts a gang on the rows. Its traffic shows in the node's metrics. */
    public GangJob<InternalRow> gang(String call, GangRequest request) {
      return GangJob.on(session, rows).named(call).requested(request).metered(metrics);
    }
  }

  /**
   * Gives the input's rows in their order, with one more column. Spark filters, limits and prunes
   * them before the operator where it can, and leaves the operator out if its column is not read.
   *
   * @param others further tables, which each query reads anew
   * @param read the positions of the columns that the operator reads
   * @param bytes the size of the new column in one row, for Spark's statistics
   */
  public Dataset<Row> addColumn(
      Dataset<Row> rows,
      List<Dataset<Row>> others,
      List<Integer> read,
      StructField column,
      long bytes) {
    var definition = new Definition(this, NodeKind.ROW_WISE, bytes);
    List<Attribute> added = hiddenColumns(List.of(column));
    return frame(rows, others, definition, read, added)
        .withColumnRenamed(added.get(0).name(), column.name());
  }

  /**
   * Gives a new table that is computed from all the input's rows.
   *
   * @param small whether the result is, as a rule, no larger than the input
   */
  public Dataset<Row> table(Dataset<?> rows, StructType schema, boolean small) {
    return table(rows, List.of(), schema, small ? NodeKind.SMALL_TABLE : NodeKind.TABLE);
  }

  /**
   * Like {@link #table(Dataset, StructType, boolean)}, with a further table that it reads whole.
   */
  public Dataset<Row> table(Dataset<?> rows, Dataset<Row> other, StructType schema) {
    refuseStream(other, name);
    return table(rows, List.of(other), schema, NodeKind.TABLE);
  }

  private Dataset<Row> table(
      Dataset<?> rows, List<Dataset<Row>> others, StructType schema, NodeKind kind) {
    refuseStream(rows, name);
    List<Integer> all = IntStream.range(0, rows.schema().size()).boxed().toList();
    List<Attribute> added = hiddenColumns(List.of(schema.fields()));
    return frame(rows, others, new Definition(this, kind, 0), all, added).toDF(schema.fieldNames());
  }

  /** Gives a new table that has no input table. */
  public Dataset<Row> source(SparkSession session, StructType schema) {
    return table(session.range(0, 1, 1, 1), schema, false);
  }

  /**
   * Wraps a plan that has an inner operator. The inner operator never runs: this one reads its
   * input instead, and can feed rows to the plan between the two through {@link Input#enclosed}.
   */
  public Dataset<Row> enclosing(Dataset<Row> plan) {
    return table(plan, List.of(), plan.schema(), NodeKind.ENCLOSING);
  }

  /**
   * Pairs the rows of two tables, and adds a column. In its {@link Input} the right table is the
   * only further table, and its column positions follow the left's. Spark prunes both tables, and
   * filters the left first where it can.
   *
   * @param leftRead the positions of the left columns that the operator reads
   * @param total whether the operator matches every left row, or none
   */
  public Dataset<Row> join(
      Dataset<Row> left,
      List<Integer> leftRead,
      Dataset<Row> right,
      List<Integer> rightRead,
      StructField column,
      boolean total) {
    // A cross join gives the right side new column ids where the two sides share some.
    List<LogicalPlan> sides = Catalyst.children(left.crossJoin(right).queryExecution().analyzed());
    List<Attribute> keys =
        Stream.concat(
                leftRead.stream().map(Catalyst.output(sides.get(0))::get),
                rightRead.stream().map(Catalyst.output(sides.get(1))::get))
            .toList();
    List<Attribute> added = hiddenColumns(List.of(column));
    OperatorNode node =
        OperatorNode.of(
            new Definition(this, total ? NodeKind.TOTAL_JOIN : NodeKind.PARTIAL_JOIN, 0),
            sides,
            keys,
            added);
    return frame(left.sparkSession(), node).withColumnRenamed(added.get(0).name(), column.name());
  }

  /**
   * Gives a plan that replaces one of Spark's joins with this operator, and adds no column.
   *
   * @param keys the expressions that the operator reads from the left table and from the right
   * @param identity equal for operators that give the same result
   */
  public LogicalPlan replaceJoin(
      SparkSession session, LogicalPlan join, List<Expression> keys, Object identity) {
    Extensions.registerRules(session);
    List<LogicalPlan> sides = new ArrayList<>(Catalyst.children(join));
    List<Attribute> keyColumns = new ArrayList<>();
    for (int side = 0; side < 2; side++) {
      List<Expression> columns = new ArrayList<>(Catalyst.output(sides.get(side)));
      Expression key = keys.get(side);
      int position = columns.stream().map(each -> key.semanticEquals(each)).toList().indexOf(true);
      if (position < 0) {
        position = columns.size();
        columns.add(Catalyst.alias(key, "key", List.of()));
        sides.set(side, Catalyst.project(columns, sides.get(side)));
      }
      keyColumns.add(Catalyst.output(sides.get(side)).get(position));
    }
    Definition definition = new Definition(this, NodeKind.PARTIAL_JOIN, 0, identity);
    OperatorNode node = OperatorNode.of(definition, sides, keyColumns, List.of());
    LogicalPlan result = Catalyst.project(List.copyOf(Catalyst.output(join)), node);
    result.copyTagsFrom(join);
    return result;
  }

  /** Refuses a streaming Dataset, for a call that runs a gang. */
  public static void refuseStream(Dataset<?> rows, String call) {
    require(
        !rows.isStreaming(),
        "%s cannot run on a stream, because its ranks need all their rows; call it in foreachBatch.",
        call);
  }

  private static Dataset<Row> frame(
      Dataset<?> rows,
      List<Dataset<Row>> others,
      Definition definition,
      List<Integer> read,
      List<Attribute> added) {
    List<LogicalPlan> children = new ArrayList<>(List.of(rows.queryExecution().analyzed()));
    // toDF gives new column ids, so that no two children share any.
    others.forEach(table -> children.add(table.toDF(table.columns()).queryExecution().analyzed()));
    List<Attribute> inputs = read.stream().map(Catalyst.output(children.get(0))::get).toList();
    return frame(rows.sparkSession(), OperatorNode.of(definition, children, inputs, added));
  }

  private static Dataset<Row> frame(SparkSession session, OperatorNode node) {
    Extensions.register(session);
    Extensions.registerRules(session);
    return Catalyst.frame(session, node);
  }

  /**
   * Makes a node's new columns, under temporary names. A projection above the node names them,
   * because in a self-join Spark gives new ids to aliases but not to an unknown node's columns.
   */
  private static List<Attribute> hiddenColumns(List<StructField> fields) {
    String prefix = "result_" + UUID.randomUUID().toString().substring(0, 8) + "_";
    List<Attribute> columns = new ArrayList<>();
    for (StructField field : fields) {
      Attribute column = DataTypeUtils.toAttribute(field);
      columns.add(column.withName(prefix + columns.size()));
    }
    return columns;
  }

  /** The metrics that the SQL tab shows for an operator in one query. Tasks add to them. */
  public static final class NodeMetrics implements Consumer<Metrics>, Serializable {
    private static final long serialVersionUID = 1;

    /** A metric, which Spark sums over the tasks. */
    public enum SqlMetric {
      OUTPUT_ROWS("number of output rows", Unit.COUNT),
      RANKS("number of ranks", Unit.COUNT),
      SENT("data sent to peers", Unit.BYTES),
      WAITING("time waiting for peers", Unit.NANOSECONDS),
      PREPARED("weights prepared", Unit.BYTES),
      ON_CPU("operator time with oneDNN or OpenBLAS", Unit.NANOSECONDS),
      ON_FALLBACK("operator time with Breeze", Unit.NANOSECONDS),
      ON_DEVICE("operator time on a device", Unit.NANOSECONDS);

      final String label;
      final Unit unit;

      SqlMetric(String label, Unit unit) {
        this.label = label;
        this.unit = unit;
      }
    }

    /** How the SQL tab prints a metric. */
    enum Unit {
      COUNT,
      BYTES,
      NANOSECONDS
    }

    private final HashMap<String, SQLMetric> byKey = new HashMap<>();

    NodeMetrics(SparkContext context) {
      for (SqlMetric metric : SqlMetric.values()) {
        byKey.put(
            key(metric),
            switch (metric.unit) {
              case COUNT -> SQLMetrics.createMetric(context, metric.label);
              case BYTES -> SQLMetrics.createSizeMetric(context, metric.label, -1);
              case NANOSECONDS -> SQLMetrics.createNanoTimingMetric(context, metric.label, -1);
            });
      }
    }

    /** Spark looks the row count up under a key of its own. */
    private static String key(SqlMetric metric) {
      return metric == SqlMetric.OUTPUT_ROWS ? "numOutputRows" : metric.label;
    }

    Map<String, SQLMetric> byKey() {
      return byKey;
    }

    /** Counts the rows as the operator's output while they are read. */
    RDD<InternalRow> countingOutput(JavaRDD<InternalRow> rows) {
      SQLMetric count = requireNonNull(byKey.get(key(SqlMetric.OUTPUT_ROWS)));
      return rows.map(
              row -> {
                count.add(1L);
                return row;
              })
          .rdd();
    }

    /** Adds to a metric. It is synchronized, because ranks that share a task share this object. */
    public synchronized void add(SqlMetric metric, long amount) {
      requireNonNull(byKey.get(key(metric))).add(amount);
    }

    /** Adds what one rank has sent and waited for. */
    @Override
    public void accept(Metrics rank) {
      add(SqlMetric.RANKS, 1);
      add(SqlMetric.SENT, rank.bytesSent());
      add(SqlMetric.WAITING, rank.waiting().toNanos());
    }
  }
}
