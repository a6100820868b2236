package io.sparkcollectives.cluster;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec;
import org.apache.spark.sql.execution.adaptive.QueryStageExec;
import org.apache.spark.sql.execution.metric.SQLMetric;

/** Reads what the SQL tab would show of a query that has run. */
final class Plans {
  private Plans() {}

  /** One value for each of our nodes, from the top. */
  static List<Long> metric(Dataset<Row> query, String label) {
    List<Long> values = new ArrayList<>();
    Deque<SparkPlan> open = new ArrayDeque<>(List.of(query.queryExecution().executedPlan()));
    while (!open.isEmpty()) {
      SparkPlan node = open.pop();
      if (node.nodeName().matches("(Mc2|Collectives)\\..*")) {
        Scala.list(node.metrics(), "values", SQLMetric.class).stream()
            .filter(metric -> metric.name().contains(label))
            .forEach(metric -> values.add(metric.value()));
      } else if (node instanceof AdaptiveSparkPlanExec adaptive) {
        open.add(adaptive.executedPlan());
      } else if (node instanceof QueryStageExec stage) {
        open.add(stage.plan());
      }
      open.addAll(Scala.list(node, "children", SparkPlan.class));
    }
    return values;
  }

  static String text(Dataset<Row> query) {
    return query.queryExecution().executedPlan().toString();
  }
}
