package io.sparkcollectives.internal.spark;

import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Repartition;
import org.apache.spark.sql.catalyst.plans.logical.RepartitionByExpression;
import org.apache.spark.sql.catalyst.plans.logical.Sort;

/** Tells whether a user has partitioned rows by a key, so that partitions must stay whole. */
public final class KeyedRows {
  private KeyedRows() {}

  /** Reads the analysed plan, because the physical one forgets a key that is not selected. */
  public static boolean isKeyed(Dataset<?> data) {
    return isKeyed(data.queryExecution().analyzed());
  }

  private static boolean isKeyed(LogicalPlan plan) {
    if (plan instanceof PlaceholderTable table) {
      return isKeyed(table.real());
    } else if (plan instanceof RepartitionByExpression) {
      return !Reflective.EXPRESSIONS.list(plan, Expression.class).isEmpty();
    }
    boolean scattered =
        (plan instanceof Repartition repartition && repartition.shuffle())
            || (plan instanceof Sort sort && sort.global());
    return !scattered && Catalyst.children(plan).stream().anyMatch(KeyedRows::isKeyed);
  }
}
