package io.sparkcollectives.internal.spark.plan;

import static io.sparkcollectives.internal.spark.ScalaInterop.list;
import static io.sparkcollectives.internal.spark.ScalaInterop.seq;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.ScalaInterop;
import io.sparkcollectives.internal.spark.plan.PlanOperator.NodeMetrics;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.jspecify.annotations.Nullable;
import scala.collection.immutable.Seq;

/** An operator in a physical plan. Like {@link OperatorNode}, it links on Scala 2.12 and 2.13. */
public final class OperatorExec extends SparkPlan {
  private static final long serialVersionUID = 1;

  /** Null on an executor, to which some of Spark's nodes send their children. */
  private final transient OperatorNode.Definition definition;

  private final Seq<Attribute> inputs;
  private final Seq<Attribute> kept;
  private final Seq<Attribute> added;
  private final SparkPlan child;
  private final Seq<SparkPlan> others;
  private final transient AtomicReference<@Nullable NodeMetrics> metrics = new AtomicReference<>();
  private transient @Nullable RDD<InternalRow> result;
  private volatile @Nullable String description;

  public OperatorExec(
      OperatorNode.Definition definition,
      Seq<Attribute> inputs,
      Seq<Attribute> kept,
      Seq<Attribute> added,
      SparkPlan child,
      Seq<SparkPlan> others) {
    this.definition = definition;
    this.inputs = inputs;
    this.kept = kept;
    this.added = added;
    this.child = child;
    this.others = others;
  }

  /** Builds the RDD once, so that another action on the same Dataset reuses the gang's output. */
  @Override
  public synchronized RDD<InternalRow> doExecute() {
    if (result == null) {

      OperatorExec reader =
          definition.kind() == OperatorNode.NodeKind.ENCLOSING ? nearest(child) : this;
      PlanOperator.Table table = table(reader.child);
      PlanOperator.Input input =
          new PlanOperator.Input(
              Catalyst.sessionOf(this),
              table.rows(),
              table.schema(),
              positions(inputs),
              positions(kept),
              list(others).stream().map(OperatorExec::table).toList(),
              nodeMetrics(),
              text -> description = text,
              rows -> fedWith(child, rows).execute().toJavaRDD());
      result = nodeMetrics().countingOutput(definition.operator().run().apply(input));
    }
    return result;
  }

  private static OperatorExec nearest(SparkPlan plan) {
    return plan instanceof OperatorExec node ? node : nearest(Catalyst.children(plan).get(0));
  }

  /** Gives the plan with those rows in place of the output of its nearest operator. */
  private static SparkPlan fedWith(SparkPlan plan, JavaRDD<InternalRow> rows) {
    if (!(plan instanceof OperatorExec node)) {
      TreeNode<SparkPlan> tree = plan;
      return tree.mapChildren(below -> fedWith(below, rows));
    }
    // The first run keeps the nodes, whose metrics the UI shows. A later one needs copies, because
    // Spark 4 caches each node's RDD. A new identity makes Catalyst copy the nodes above, too.
    OperatorExec fed =
        node.result == null
            ? node
            : node.copy(node.definition.identifiedBy(new Object()), Catalyst.children(node));
    fed.result = node.nodeMetrics().countingOutput(rows);
    return fed;
  }

  private static PlanOperator.Table table(SparkPlan plan) {
    return new PlanOperator.Table(plan.execute().toJavaRDD(), plan.schema());
  }

  /** Gives the columns' positions in the concatenated output of all children. */
  private int[] positions(Seq<Attribute> columns) {
    List<ExprId> all =
        list(children()).stream()
            .flatMap(table -> Catalyst.output(table).stream())
            .map(Attribute::exprId)
            .toList();
    return list(columns).stream().mapToInt(column -> all.indexOf(column.exprId())).toArray();
  }

  private NodeMetrics nodeMetrics() {
    return requireNonNull(
        metrics.updateAndGet(known -> known != null ? known : new NodeMetrics(sparkContext())));
  }

  @Override
  public scala.collection.immutable.Map<String, SQLMetric> metrics() {
    return ScalaInterop.map(definition == null ? Map.of() : nodeMetrics().byKey());
  }

  @Override
  public Seq<Attribute> output() {
    return seq(Stream.concat(list(kept).stream(), list(added).stream()).toList());
  }

  @Override
  public AttributeSet producedAttributes() {
    return AttributeSet.apply(seq(List.<Expression>copyOf(list(added))));
  }

  @Override
  public Seq<SparkPlan> children() {
    return seq(child, others);
  }

  @Override
  public SparkPlan withNewChildrenInternal(scala.collection.IndexedSeq<SparkPlan> children) {
    return copy(definition, list(children));
  }

  /** The overload that Spark calls on Scala 2.13. */
  public TreeNode<SparkPlan> withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<SparkPlan> children) {
    return copy(definition, list(children));
  }

  private OperatorExec copy(OperatorNode.Definition with, List<SparkPlan> all) {
    return new OperatorExec(with, inputs, kept, added, all.get(0), seq(all.subList(1, all.size())));
  }

  @Override
  public String nodeName() {
    return definition == null ? "Operator" : definition.operator().name();
  }

  @Override
  public scala.collection.Iterator<Object> stringArgs() {
    String planned = definition == null ? "" : definition.operator().details();
    String details = Objects.requireNonNullElse(description, planned);
    return ScalaInterop.toScala(List.<Object>of(details, inputs, added).iterator());
  }

  private List<Object> arguments() {
    return Arrays.asList(definition, inputs, kept, added, child, others);
  }

  @Override
  public int productArity() {
    return arguments().size();
  }

  @Override
  public Object productElement(int index) {
    return arguments().get(index);
  }

  @Override
  public boolean canEqual(Object other) {
    return other instanceof OperatorExec;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof OperatorExec node && arguments().equals(node.arguments());
  }

  @Override
  public int hashCode() {
    return arguments().hashCode();
  }
}
