package io.sparkcollectives.internal.spark.plan;

import io.sparkcollectives.internal.spark.Seqs;
import java.util.List;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.ReturnAnswer;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import scala.collection.immutable.Seq;

/** Plans an {@link OperatorNode}. */
final class OperatorStrategy extends SparkStrategy {
  @Override
  public Seq<SparkPlan> apply(LogicalPlan plan) {
    if (plan instanceof ReturnAnswer) {
      var unused = InputFiles.check(plan);
    }
    if (!(plan instanceof OperatorNode node)) {
      return Seqs.of(List.of());
    }
    List<SparkPlan> others =
        Seqs.list(node.others).stream().map(other -> planLater(other)).toList();
    return Seqs.of(
        List.of(
            new OperatorExec(
                node.form,
                node.inputs,
                Seqs.of(node.kept()),
                node.made,
                planLater(node.child),
                Seqs.of(others))));
  }
}
