package io.sparkcollectives.internal.spark.plan;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.spark.ScalaInterop;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.optimizer.ColumnPruning;
import org.apache.spark.sql.catalyst.optimizer.PushDownPredicates;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.LocalLimit;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import scala.Option;

/**
 * The optimizer rule that moves filters, limits and column pruning below an {@link OperatorNode}.
 * It also removes a row-wise node whose column nothing reads.
 */
final class PushDown extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    LogicalPlan changed = everywhere(plan);
    // Spark's own rules have run already, so they are applied again to the changed plan.
    return changed.fastEquals(plan) ? plan : ColumnPruning.apply(PushDownPredicates.apply(changed));
  }

  private static LogicalPlan everywhere(LogicalPlan plan) {
    TreeNode<LogicalPlan> tree = rewritten(plan);
    return tree.mapChildren(PushDown::everywhere);
  }

  private static LogicalPlan rewritten(LogicalPlan plan) {
    if (plan instanceof Filter filter
        && filter.child() instanceof OperatorNode node
        && node.definition.keepsColumns()) {
      return filtered(filter, node);
    } else if (plan instanceof LocalLimit limit) {
      return limited(limit, limit);
    } else if (plan instanceof Project project) {
      return pruned(project, project.references());
    }
    return plan;
  }

  private static LogicalPlan filtered(Filter filter, OperatorNode node) {
    Map<Boolean, List<Expression>> early =
        conjuncts(filter.condition())
            .collect(
                Collectors.partitioningBy(
                    part ->
                        filter.condition().deterministic()
                            && part.references().subsetOf(node.child.outputSet())));
    List<Expression> below = requireNonNull(early.get(true));
    return below.isEmpty()
        ? filter
        : where(requireNonNull(early.get(false)), node.over(where(below, node.child)));
  }

  private static Stream<Expression> conjuncts(Expression condition) {
    return condition instanceof And and
        ? Stream.concat(conjuncts(and.left()), conjuncts(and.right()))
        : Stream.of(condition);
  }

  private static LogicalPlan where(List<Expression> conditions, LogicalPlan rows) {
    return conditions.stream()
        .reduce(And::new)
        .<LogicalPlan>map(all -> new Filter(all, rows))
        .orElse(rows);
  }

  /** Pushes a limit down. Ranks keep the rows' order, so each partition's first n are enough. */
  private static LogicalPlan limited(LogicalPlan plan, LocalLimit limit) {
    if (plan instanceof OperatorNode node && node.definition.allowsLimit()) {
      Option<Object> most = node.child.maxRowsPerPartition();
      boolean done =
          most.isDefined() && (Long) most.get() <= (Long) limit.maxRowsPerPartition().get();
      return done ? node : node.over(new LocalLimit(limit.limitExpr(), node.child));
    }
    TreeNode<LogicalPlan> tree = plan;
    return plan.equals(limit) || plan instanceof Project
        ? tree.mapChildren(below -> limited(below, limit))
        : plan;
  }

  /** Prunes the node below {@code plan}, which is a projection or a filter under one. */
  private static LogicalPlan pruned(LogicalPlan plan, AttributeSet needed) {
    TreeNode<LogicalPlan> tree = plan;
    return tree.mapChildren(
        below -> {
          if (below instanceof Filter filter) {
            return pruned(filter, needed.$plus$plus(filter.references()));
          }
          return below instanceof OperatorNode node && node.definition.keepsColumns()
              ? pruned(node, needed)
              : below;
        });
  }

  private static LogicalPlan pruned(OperatorNode node, AttributeSet needed) {
    if (node.definition.isRowWise()
        && ScalaInterop.list(node.added).stream().noneMatch(needed::contains)) {
      return node.child;
    }
    List<Attribute> inputs = ScalaInterop.list(node.inputs);
    Set<Integer> dropped =
        IntStream.range(0, inputs.size())
            .filter(i -> !needed.contains(inputs.get(i)))
            .boxed()
            .collect(Collectors.toSet());
    return new OperatorNode(
        node.definition, node.inputs, node.added, dropped, node.child, node.others);
  }
}
