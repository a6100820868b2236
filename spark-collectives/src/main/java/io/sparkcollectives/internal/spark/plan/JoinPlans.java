package io.sparkcollectives.internal.spark.plan;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.ScalaInterop;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.Join;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.types.StructField;

/** Makes plans with an {@link OperatorNode} that joins two tables. */
final class JoinPlans {
  private JoinPlans() {}

  /** Implements {@link PlanOperator#join}. The keys are column positions in each table. */
  static Dataset<Row> join(
      Dataset<Row> left,
      int leftKey,
      Dataset<Row> right,
      int rightKey,
      StructField column,
      PlanOperator operator) {
    Extensions.register(left.sparkSession());
    OperatorPlans.register(left.sparkSession());
    // A cross join gives the right side new column ids where the two sides share some.
    Join sides = (Join) left.crossJoin(right).queryExecution().analyzed();
    List<Attribute> added = OperatorPlans.hiddenColumns(List.of(column));
    LogicalPlan node =
        node(
            new OperatorNode.Definition(operator, OperatorNode.Kind.TOTAL_JOIN, 0),
            new KeyedTable(sides.left(), leftKey),
            new KeyedTable(sides.right(), rightKey),
            added);
    return Catalyst.frame(left.sparkSession(), node)
        .withColumnRenamed(added.get(0).name(), column.name());
  }

  /** Implements {@link PlanOperator#replaceJoin}. */
  static LogicalPlan replace(
      SparkSession session,
      LogicalPlan join,
      List<Expression> keys,
      Object identity,
      PlanOperator operator) {
    OperatorPlans.register(session);
    List<LogicalPlan> tables = Catalyst.children(join);
    KeyedTable left = KeyedTable.of(tables.get(0), keys.get(0));
    KeyedTable right = KeyedTable.of(tables.get(1), keys.get(1));
    var definition = new OperatorNode.Definition(operator, OperatorNode.Kind.PARTIAL_JOIN, 0);
    LogicalPlan node = node(definition.identifiedBy(identity), left, right, List.of());
    LogicalPlan result = Catalyst.project(List.copyOf(Catalyst.output(join)), node);
    result.copyTagsFrom(join);
    return result;
  }

  /** One side of a join, with the position of its key column. */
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
      OperatorNode.Definition definition,
      KeyedTable left,
      KeyedTable right,
      List<Attribute> added) {
    List<Attribute> keys =
        Stream.of(left, right).map(side -> Catalyst.output(side.rows()).get(side.key())).toList();
    return new OperatorNode(
        definition,
        ScalaInterop.seq(keys),
        ScalaInterop.seq(added),
        Set.of(),
        left.rows(),
        ScalaInterop.seq(List.of(right.rows())));
  }
}
