package io.sparkcollectives.internal.spark.plan;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.Reflective;
import io.sparkcollectives.internal.spark.Seqs;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.ExperimentalMethods;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/** Makes DataFrames with a {@link OperatorNode} on top, and teaches their session to run it. */
final class Plans {
  private static final OperatorStrategy STRATEGY = new OperatorStrategy();
  private static final PushDown PUSH_DOWN = new PushDown();

  private Plans() {}

  /** The same table with columns of its own, which no other child of a node can share. */
  static LogicalPlan detached(Dataset<Row> table) {
    return table.toDF(table.columns()).queryExecution().analyzed();
  }

  /**
   * The new columns get their names in a projection above the node. Spark gives such aliases new
   * ids where a plan is joined with itself, which it would not do for a node that it does not know.
   */
  static Dataset<Row> frame(
      Dataset<?> rows,
      List<Dataset<Row>> others,
      OperatorNode.Form form,
      List<Integer> read,
      List<StructField> fields) {
    Extensions.register(rows.sparkSession());
    register(rows.sparkSession());
    LogicalPlan child = rows.queryExecution().analyzed();
    List<Attribute> columns = Catalyst.output(child);
    String prefix = "result_" + UUID.randomUUID().toString().substring(0, 8) + "_";
    StructType hidden = new StructType();
    for (StructField field : fields) {
      hidden =
          hidden.add(prefix + hidden.size(), field.dataType(), field.nullable(), field.metadata());
    }
    List<Attribute> made =
        Stream.of(hidden.fields())
            .<Attribute>map(org.apache.spark.sql.catalyst.types.DataTypeUtils::toAttribute)
            .toList();
    Dataset<Row> frame =
        Catalyst.frame(
            rows.sparkSession(),
            new OperatorNode(
                form,
                Seqs.of(read.stream().map(columns::get).toList()),
                Seqs.of(made),
                Set.of(),
                child,
                Seqs.of(others.stream().map(Plans::detached).toList())));
    if (!form.isRowWise()) {
      return frame.toDF(fields.stream().map(StructField::name).toArray(String[]::new));
    }
    return frame.withColumnRenamed(prefix + 0, fields.get(0).name());
  }

  /** Rules that come with the session run early, so filters also reach the scans of V2 sources. */
  static void inject(SparkSessionExtensions extensions) {
    extensions.injectOptimizerRule(session -> PUSH_DOWN);
  }

  /** No setting is needed, and a session that was made before the jar came is served too. */
  static synchronized void register(SparkSession session) {
    ExperimentalMethods hooks = session.experimental();
    List<SparkStrategy> strategies = Reflective.STRATEGIES.list(hooks, SparkStrategy.class);
    if (!strategies.contains(STRATEGY)) {
      strategies.add(STRATEGY);
      Reflective.SET_STRATEGIES.set(hooks, Seqs.of(strategies));
    }
    List<Object> rules = Reflective.OPTIMIZATIONS.list(hooks, Object.class);
    if (!rules.contains(PUSH_DOWN)) {
      rules.add(PUSH_DOWN);
      Reflective.SET_OPTIMIZATIONS.set(hooks, Seqs.of(rules));
    }
  }
}
