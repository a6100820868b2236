package io.sparkcollectives.internal.spark.plan;

import java.util.List;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import scala.collection.immutable.Seq;

/** Plans a {@link GangNode}. */
final class GangStrategy extends SparkStrategy {
  @Override
  public Seq<SparkPlan> apply(LogicalPlan plan) {
    return Seqs.of(
        plan instanceof GangNode node
            ? List.<SparkPlan>of(
                new GangExec(
                    node.form.body(),
                    node.inputs,
                    Seqs.of(node.kept()),
                    node.made,
                    planLater(node.child)))
            : List.<SparkPlan>of());
  }
}
