package io.sparkcollectives.internal.spark.plan;

import static io.sparkcollectives.internal.spark.ScalaInterop.seq;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.Reflective;
import io.sparkcollectives.internal.spark.ScalaInterop;
import io.sparkcollectives.internal.util.Checks;
import java.util.List;
import java.util.Optional;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.InputFileBlockLength;
import org.apache.spark.sql.catalyst.expressions.InputFileBlockStart;
import org.apache.spark.sql.catalyst.expressions.InputFileName;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.ReturnAnswer;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import scala.collection.immutable.Seq;

/** Turns an {@link OperatorNode} into an {@link OperatorExec}. */
final class OperatorStrategy extends SparkStrategy {
  @Override
  public Seq<SparkPlan> apply(LogicalPlan plan) {
    if (plan instanceof ReturnAnswer) {
      var unused = checkFileFunctions(plan);
    }
    if (!(plan instanceof OperatorNode node)) {
      return seq(List.of());
    }
    SparkPlan child = planLater(node.child);
    Seq<SparkPlan> others =
        seq(ScalaInterop.list(node.others).stream().map(other -> planLater(other)).toList());
    Seq<Attribute> kept = seq(node.kept());
    return seq(
        List.of(new OperatorExec(node.definition, node.inputs, kept, node.added, child, others)));
  }

  /**
   * Refuses {@code input_file_name()} and similar functions above an operator. They describe the
   * file that their task is reading, but an operator reads ahead or in another task.
   *
   * @return the name of an operator in the plan, if it has one
   */
  private static Optional<String> checkFileFunctions(LogicalPlan plan) {
    List<String> below =
        Catalyst.children(plan).stream()
            .flatMap(child -> checkFileFunctions(child).stream())
            .toList();
    if (!below.isEmpty()) {
      for (Expression expression : Reflective.EXPRESSIONS.list(plan, Expression.class)) {
        checkFileFunctions(expression, below.get(0));
      }
    }
    return plan instanceof OperatorNode node
        ? Optional.of(node.nodeName())
        : below.stream().findFirst();
  }

  private static void checkFileFunctions(Expression expression, String operator) {
    if (expression instanceof InputFileName
        || expression instanceof InputFileBlockStart
        || expression instanceof InputFileBlockLength) {
      throw Checks.badArgument(
          "%s() is used on the result of %s, whose rows no longer know their file. Select it as a column before the call.",
          expression.prettyName(), operator);
    }
    Catalyst.children(expression).forEach(child -> checkFileFunctions(child, operator));
  }
}
