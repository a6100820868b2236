package io.sparkcollectives.internal.spark.plan;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.Scala;
import io.sparkcollectives.internal.spark.Seqs;
import java.io.Serializable;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.LongConsumer;
import java.util.stream.Stream;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.ExprId;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.sql.execution.metric.SQLMetrics;
import org.jspecify.annotations.Nullable;
import scala.collection.immutable.Seq;

/** An operator in a physical plan. It serves both Scalas as {@link OperatorNode} does. */
public final class OperatorExec extends SparkPlan {
  private static final long serialVersionUID = 1;
  private static final String OUTPUT_ROWS = "numOutputRows";

  /** Some of Spark's nodes send their children to executors, which have no use for this. */
  private final transient OperatorNode.Form form;

  private final Seq<Attribute> inputs;
  private final Seq<Attribute> kept;
  private final Seq<Attribute> made;
  private final SparkPlan child;
  private final Seq<SparkPlan> others;
  private final transient AtomicReference<@Nullable Map<String, SQLMetric>> metrics =
      new AtomicReference<>();
  private transient @Nullable RDD<InternalRow> result;
  private volatile @Nullable String description;

  public OperatorExec(
      OperatorNode.Form form,
      Seq<Attribute> inputs,
      Seq<Attribute> kept,
      Seq<Attribute> made,
      SparkPlan child,
      Seq<SparkPlan> others) {
    this.form = form;
    this.inputs = inputs;
    this.kept = kept;
    this.made = made;
    this.child = child;
    this.others = others;
  }

  /** Made once, so that another action on the same Dataset finds the gang's output. */
  @Override
  public synchronized RDD<InternalRow> doExecute() {
    if (result == null) {
      Map<String, LongConsumer> adders = new HashMap<>();
      ownMetrics().forEach((label, metric) -> adders.put(label, adder(metric)));
      OperatorExec reader = form.kind() == OperatorNode.Kind.ENCLOSING ? nearest(child) : this;
      PlanOperator.Table table = table(reader.child);
      PlanOperator.Input input =
          new PlanOperator.Input(
              Catalyst.sessionOf(this),
              table.rows(),
              table.schema(),
              positions(inputs),
              positions(kept),
              Seqs.list(others).stream().map(OperatorExec::table).toList(),
              new NodeMetrics(adders),
              text -> description = text,
              rows -> fedWith(child, rows.rdd()).execute().toJavaRDD());
      result =
          counted(
              form.operator().run().apply(input).rdd(),
              requireNonNull(ownMetrics().get(OUTPUT_ROWS)));
    }
    return result;
  }

  private static OperatorExec nearest(SparkPlan plan) {
    return plan instanceof OperatorExec node ? node : nearest(Catalyst.children(plan).get(0));
  }

  /** The plan, with those rows as the output of its nearest operator. */
  private static SparkPlan fedWith(SparkPlan plan, RDD<InternalRow> rows) {
    if (!(plan instanceof OperatorExec node)) {
      TreeNode<SparkPlan> tree = plan;
      return tree.mapChildren(below -> fedWith(below, rows));
    }
    // Spark 4 runs a node only once. The first run keeps the nodes, whose metrics the UI shows.
    OperatorExec fed =
        node.result == null
            ? node
            : new OperatorExec(
                new OperatorNode.Form(
                    node.form.operator(), OptionalLong.empty(), false, node.form.kind()),
                node.inputs,
                node.kept,
                node.made,
                node.child,
                node.others);
    fed.result = counted(rows, requireNonNull(node.ownMetrics().get(OUTPUT_ROWS)));
    return fed;
  }

  private static PlanOperator.Table table(SparkPlan plan) {
    return new PlanOperator.Table(plan.execute().toJavaRDD(), plan.schema());
  }

  private static LongConsumer adder(SQLMetric metric) {
    return (LongConsumer & Serializable) amount -> metric.add(amount);
  }

  private static RDD<InternalRow> counted(RDD<InternalRow> rows, SQLMetric count) {
    return rows.toJavaRDD()
        .map(
            row -> {
              count.add(1L);
              return row;
            })
        .rdd();
  }

  /** Among the columns of all children, end to end. */
  private int[] positions(Seq<Attribute> columns) {
    List<ExprId> all =
        Seqs.list(children()).stream()
            .flatMap(table -> Catalyst.output(table).stream())
            .map(Attribute::exprId)
            .toList();
    return Seqs.list(columns).stream().mapToInt(column -> all.indexOf(column.exprId())).toArray();
  }

  private Map<String, SQLMetric> ownMetrics() {
    return form == null
        ? Map.of()
        : requireNonNull(metrics.updateAndGet(known -> known != null ? known : createMetrics()));
  }

  private Map<String, SQLMetric> createMetrics() {
    Map<String, SQLMetric> all = new HashMap<>();
    all.put(OUTPUT_ROWS, SQLMetrics.createMetric(sparkContext(), "number of output rows"));
    for (NodeMetrics.Metric metric : NodeMetrics.Metric.values()) {
      all.put(
          metric.label,
          switch (metric.unit) {
            case COUNT -> SQLMetrics.createMetric(sparkContext(), metric.label);
            case BYTES -> SQLMetrics.createSizeMetric(sparkContext(), metric.label, -1);
            case NANOSECONDS -> SQLMetrics.createNanoTimingMetric(sparkContext(), metric.label, -1);
          });
    }
    return all;
  }

  @Override
  public scala.collection.immutable.Map<String, SQLMetric> metrics() {
    return Seqs.map(ownMetrics());
  }

  @Override
  public Seq<Attribute> output() {
    return Seqs.of(Stream.concat(Seqs.list(kept).stream(), Seqs.list(made).stream()).toList());
  }

  @Override
  public AttributeSet producedAttributes() {
    return AttributeSet.apply(Seqs.of(List.<Expression>copyOf(Seqs.list(made))));
  }

  @Override
  public Seq<SparkPlan> children() {
    return Seqs.of(child, others);
  }

  @Override
  public SparkPlan withNewChildrenInternal(scala.collection.IndexedSeq<SparkPlan> children) {
    return over(Seqs.list(children));
  }

  /** The same, as Scala 2.13 calls it. */
  public TreeNode<SparkPlan> withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<SparkPlan> children) {
    return over(Seqs.list(children));
  }

  private OperatorExec over(List<SparkPlan> all) {
    return new OperatorExec(
        form, inputs, kept, made, all.get(0), Seqs.of(all.subList(1, all.size())));
  }

  @Override
  public String nodeName() {
    return form == null ? "Operator" : form.operator().name();
  }

  @Override
  public scala.collection.Iterator<Object> stringArgs() {
    return Scala.toScala(List.<Object>of(describe(), inputs, made).iterator());
  }

  private String describe() {
    String known = description;
    return known != null ? known : form == null ? "" : form.operator().details();
  }

  private List<Object> arguments() {
    return Arrays.asList(form, inputs, kept, made, child, others);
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
