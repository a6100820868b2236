package io.sparkcollectives.internal.spark.plan;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.Seqs;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import java.util.UUID;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.Join;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructField;

/** Makes plans with an {@link OperatorNode} that joins two tables. */
final class JoinPlans {
  private JoinPlans() {}

  /** The columns of both tables, and a new one. The keys are positions in each table. */
  static Dataset<Row> join(
      Dataset<Row> left,
      int leftKey,
      Dataset<Row> right,
      int rightKey,
      StructField column,
      PlanOperator operator) {
    Extensions.register(left.sparkSession());
    Plans.register(left.sparkSession());
    // Spark's own join gives the right side new columns only where the two sides share some.
    Join sides = (Join) left.crossJoin(right).queryExecution().analyzed();
    String hidden = "joined_" + UUID.randomUUID().toString().substring(0, 8);
    Attribute made =
        org.apache.spark.sql.catalyst.types.DataTypeUtils.toAttribute(
            DataTypes.createStructField(hidden, column.dataType(), column.nullable()));
    LogicalPlan node =
        node(
            new OperatorNode.Form(
                operator, OptionalLong.empty(), false, OperatorNode.Kind.TOTAL_JOIN),
            sides.left(),
            leftKey,
            sides.right(),
            rightKey,
            List.of(made));
    return Catalyst.frame(left.sparkSession(), node).withColumnRenamed(hidden, column.name());
  }

  static LogicalPlan replace(
      SparkSession session,
      LogicalPlan join,
      List<Expression> keys,
      Object identity,
      PlanOperator operator) {
    Plans.register(session);
    List<LogicalPlan> tables = Catalyst.children(join);
    KeyedTable left = KeyedTable.of(tables.get(0), keys.get(0));
    KeyedTable right = KeyedTable.of(tables.get(1), keys.get(1));
    OperatorNode.Form form =
        new OperatorNode.Form(
            operator, identity, OptionalLong.empty(), false, OperatorNode.Kind.PARTIAL_JOIN);
    LogicalPlan result =
        Catalyst.project(
            List.copyOf(Catalyst.output(join)),
            node(form, left.rows(), left.key(), right.rows(), right.key(), List.of()));
    result.copyTagsFrom(join);
    return result;
  }

  /** A table with its key as a column. */
  private record KeyedTable(LogicalPlan rows, int key) {
    static KeyedTable of(LogicalPlan table, Expression key) {
      List<Expression> columns = new ArrayList<>(Catalyst.output(table));
      for (int i = 0; i < columns.size(); i++) {
        if (key instanceof Attribute && key.semanticEquals(columns.get(i))) {
          return new KeyedTable(table, i);
        }
      }
      columns.add(Catalyst.alias(key, "key"));
      return new KeyedTable(Catalyst.project(columns, table), columns.size() - 1);
    }
  }

  private static LogicalPlan node(
      OperatorNode.Form form,
      LogicalPlan left,
      int leftKey,
      LogicalPlan right,
      int rightKey,
      List<Attribute> made) {
    return new OperatorNode(
        form,
        Seqs.of(List.of(Catalyst.output(left).get(leftKey), Catalyst.output(right).get(rightKey))),
        Seqs.of(made),
        Set.of(),
        left,
        Seqs.of(List.of(right)));
  }
}
