package io.sparkcollectives.internal.spark.plan;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.Reflective;
import io.sparkcollectives.internal.spark.ScalaInterop;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.ExperimentalMethods;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.types.DataTypeUtils;
import org.apache.spark.sql.execution.SparkStrategy;
import org.apache.spark.sql.types.StructField;

/**
 * Makes DataFrames with an {@link OperatorNode} on top, and registers its rules with the session.
 */
final class OperatorPlans {
  private static final OperatorStrategy STRATEGY = new OperatorStrategy();
  private static final PushDown PUSH_DOWN = new PushDown();

  private OperatorPlans() {}

  /** Gives the table with new column ids, so that no two children of a node share any. */
  static LogicalPlan detached(Dataset<Row> table) {
    return table.toDF(table.columns()).queryExecution().analyzed();
  }

  /**
   * Puts a node on top of the rows. Its new columns get their names in a projection above it. In a
   * self-join Spark gives such aliases new ids, which it would not do for a node that it does not
   * know.
   */
  static Dataset<Row> frame(
      Dataset<?> rows,
      List<Dataset<Row>> others,
      OperatorNode.Definition definition,
      List<Integer> read,
      List<StructField> fields) {
    Extensions.register(rows.sparkSession());
    register(rows.sparkSession());
    LogicalPlan child = rows.queryExecution().analyzed();
    List<Attribute> columns = Catalyst.output(child);
    List<Attribute> added = hiddenColumns(fields);
    Dataset<Row> frame =
        Catalyst.frame(
            rows.sparkSession(),
            new OperatorNode(
                definition,
                ScalaInterop.seq(read.stream().map(columns::get).toList()),
                ScalaInterop.seq(added),
                Set.of(),
                child,
                ScalaInterop.seq(others.stream().map(OperatorPlans::detached).toList())));
    if (!definition.isRowWise()) {
      return frame.toDF(fields.stream().map(StructField::name).toArray(String[]::new));
    }
    return frame.withColumnRenamed(added.get(0).name(), fields.get(0).name());
  }

  /** Makes a node's new columns, under temporary names that no input has. */
  static List<Attribute> hiddenColumns(List<StructField> fields) {
    String prefix = "result_" + UUID.randomUUID().toString().substring(0, 8) + "_";
    List<Attribute> columns = new ArrayList<>();
    for (StructField field : fields) {
      Attribute column = DataTypeUtils.toAttribute(field);
      columns.add(column.withName(prefix + columns.size()));
    }
    return columns;
  }

  /**
   * Adds the rule to a new session. It then runs early, so filters also reach V2 sources' scans.
   */
  static void inject(SparkSessionExtensions extensions) {
    extensions.injectOptimizerRule(session -> PUSH_DOWN);
  }

  /** Adds the strategy and the rule to a running session, which needs no setting. */
  static synchronized void register(SparkSession session) {
    ExperimentalMethods hooks = session.experimental();
    List<SparkStrategy> strategies = Reflective.STRATEGIES.list(hooks, SparkStrategy.class);
    if (!strategies.contains(STRATEGY)) {
      strategies.add(STRATEGY);
      Reflective.SET_STRATEGIES.set(hooks, ScalaInterop.seq(strategies));
    }
    List<Object> rules = Reflective.OPTIMIZATIONS.list(hooks, Object.class);
    if (!rules.contains(PUSH_DOWN)) {
      rules.add(PUSH_DOWN);
      Reflective.SET_OPTIMIZATIONS.set(hooks, ScalaInterop.seq(rules));
    }
  }
}
