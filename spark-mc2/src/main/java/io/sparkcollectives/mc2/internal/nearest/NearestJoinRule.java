package io.sparkcollectives.mc2.internal.nearest;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.mc2.Metric;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.SubqueryExpression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.rules.Rule;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.catalyst.trees.TreePattern;
import org.jspecify.annotations.Nullable;

/**
 * Takes over the {@code EXACT NEAREST} join of Spark 4.2 and later. Spark makes it a cross join
 * before any injected optimizer rule runs, so this rule runs as analysis ends. Older Sparks lack
 * the join's class, so its fields are read through Scala's {@code Product}.
 */
final class NearestJoinRule extends Rule<LogicalPlan> {
  private static final String JOIN = "org.apache.spark.sql.catalyst.plans.logical.NearestByJoin";
  private static final int FIELDS = 7;
  private static final int LEFT = 0;
  private static final int RIGHT = 1;
  private static final int TYPE = 2;
  private static final int APPROXIMATE = 3;
  private static final int K = 4;
  private static final int RANKING = 5;
  private static final int DIRECTION = 6;

  private static final Map<String, Metric> METRICS =
      Map.of(
          "VectorL2Distance",
          Metric.L2,
          "VectorCosineSimilarity",
          Metric.COSINE,
          "VectorInnerProduct",
          Metric.DOT);

  private final SparkSession session;

  NearestJoinRule(SparkSession session) {
    this.session = session;
  }

  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    TreeNode<LogicalPlan> tree = plan;
    LogicalPlan node = tree.mapChildren(below -> apply(below));
    return node.getClass().getName().equals(JOIN) && isSupported(node) ? replaced(node) : node;
  }

  /** Spark checks a plan after this rule, so what it would refuse must stay as it is. */
  private boolean isSupported(LogicalPlan join) {
    return join.productArity() == FIELDS
        && join.resolved()
        && !join.isStreaming()
        && !join.containsPattern(TreePattern.OUTER_REFERENCE())
        && Boolean.parseBoolean(session.conf().get("spark.sql.crossJoin.enabled"))
        && List.of("Inner", "LeftOuter").contains(join.productElement(TYPE).toString())
        && Boolean.FALSE.equals(join.productElement(APPROXIMATE))
        && join.productElement(RANKING) instanceof Expression ranking
        && ranking.deterministic()
        && !SubqueryExpression.hasSubquery(ranking)
        && findsNearest(METRICS.get(ranking.nodeName()), join.productElement(DIRECTION).toString());
  }

  /** In the other direction, a ranking function finds the farthest items. */
  private static boolean findsNearest(@Nullable Metric metric, String direction) {
    return metric != null
        && direction.equals(metric == Metric.L2 ? "NearestByDistance" : "NearestBySimilarity");
  }

  private LogicalPlan replaced(LogicalPlan join) {
    LogicalPlan left = (LogicalPlan) join.productElement(LEFT);
    LogicalPlan right = (LogicalPlan) join.productElement(RIGHT);
    Expression ranking = (Expression) join.productElement(RANKING);
    for (int first = 0; first < 2; first++) {
      Expression query = (Expression) ranking.productElement(first);
      Expression item = (Expression) ranking.productElement(1 - first);
      if (query.references().subsetOf(left.outputSet())
          && item.references().subsetOf(right.outputSet())) {
        return replaced(join, requireNonNull(METRICS.get(ranking.nodeName())), query, item);
      }
    }
    return join;
  }

  private LogicalPlan replaced(LogicalPlan join, Metric metric, Expression query, Expression item) {
    int k = (Integer) join.productElement(K);
    if (k < 1
        || k > NearestCall.MAX_K
        || !GangRequest.DEFAULT.settings(session).get(NearestSettings.NEAREST_JOIN)) {
      return join;
    }
    JoinMode mode =
        join.productElement(TYPE).toString().equals("LeftOuter") ? JoinMode.OUTER : JoinMode.INNER;
    SearchSpec spec = new SearchSpec(metric, k, query.sql(), item.sql());
    return NearestPlan.of("Mc2.nearest", spec, mode, GangRequest.DEFAULT, false)
        .operator()
        .replaceJoin(session, join, List.of(query, item), List.of(metric, k, mode));
  }
}
