package io.sparkcollectives.internal.spark.plan;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.Reflective;
import java.util.List;
import java.util.Optional;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.InputFileBlockLength;
import org.apache.spark.sql.catalyst.expressions.InputFileBlockStart;
import org.apache.spark.sql.catalyst.expressions.InputFileName;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;

/**
 * Refuses {@code input_file_name()} and its kin above an operator. They tell of the file that their
 * task is reading, and an operator reads ahead or in another task.
 */
final class InputFiles {
  private InputFiles() {}

  /** Gives the name of an operator in the plan, if it has one. */
  static Optional<String> check(LogicalPlan plan) {
    List<String> below =
        Catalyst.children(plan).stream().flatMap(child -> check(child).stream()).toList();
    if (!below.isEmpty()) {
      Reflective.EXPRESSIONS
          .list(plan, Expression.class)
          .forEach(each -> check(each, below.get(0)));
    }
    return plan instanceof OperatorNode node
        ? Optional.of(node.nodeName())
        : below.stream().findFirst();
  }

  private static void check(Expression expression, String operator) {
    if (expression instanceof InputFileName
        || expression instanceof InputFileBlockStart
        || expression instanceof InputFileBlockLength) {
      throw new IllegalArgumentException(
          expression.prettyName()
              + "() is used on the result of "
              + operator
              + ", whose rows no longer know their file. Select it as a column before the call.");
    }
    Catalyst.children(expression).forEach(child -> check(child, operator));
  }
}
