package io.sparkcollectives.internal.spark.plan;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.Scala;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.SparkSession;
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

/** An operator in a physical plan. It serves both Scalas as {@link GangNode} does. */
public final class GangExec extends SparkPlan {
  private static final long serialVersionUID = 1;

  /** Some of Spark's nodes send their children to executors, which have no use for this. */
  private final transient NodeBody body;

  private final Seq<Attribute> inputs;
  private final Seq<Attribute> kept;
  private final Seq<Attribute> made;
  private final SparkPlan child;
  private transient @Nullable SQLMetric outputRows;
  private transient @Nullable RDD<InternalRow> result;

  public GangExec(
      NodeBody body,
      Seq<Attribute> inputs,
      Seq<Attribute> kept,
      Seq<Attribute> made,
      SparkPlan child) {
    this.body = body;
    this.inputs = inputs;
    this.kept = kept;
    this.made = made;
    this.child = child;
  }

  /** Made once, so that another action on the same Dataset finds the gang's output. */
  @Override
  public synchronized RDD<InternalRow> doExecute() {
    if (result == null) {
      RDD<InternalRow> rows =
          body.run(
              activeSession(),
              child.execute(),
              child.schema(),
              positions(inputs),
              positions(kept),
              schema().size());
      result = counted(rows, outputRows());
    }
    return result;
  }

  /** The session that planned this, whose class differs among Sparks. */
  private SparkSession activeSession() {
    return Catalyst.sessionOf(this);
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

  private int[] positions(Seq<Attribute> columns) {
    List<ExprId> all = Catalyst.output(child).stream().map(Attribute::exprId).toList();
    return Seqs.list(columns).stream().mapToInt(column -> all.indexOf(column.exprId())).toArray();
  }

  private SQLMetric outputRows() {
    synchronized (inputs) {
      if (outputRows == null) {
        outputRows = SQLMetrics.createMetric(sparkContext(), "number of output rows");
      }
      return outputRows;
    }
  }

  @Override
  public scala.collection.immutable.Map<String, SQLMetric> metrics() {
    return new scala.collection.immutable.Map.Map1<>("numOutputRows", outputRows());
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
    return Seqs.of(List.of(child));
  }

  @Override
  public SparkPlan withNewChildrenInternal(scala.collection.IndexedSeq<SparkPlan> children) {
    return new GangExec(body, inputs, kept, made, Seqs.list(children).get(0));
  }

  /** The same, as Scala 2.13 calls it. */
  public TreeNode<SparkPlan> withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<SparkPlan> children) {
    return new GangExec(body, inputs, kept, made, Seqs.list(children).get(0));
  }

  @Override
  public String nodeName() {
    return "Gang";
  }

  @Override
  public scala.collection.Iterator<Object> stringArgs() {
    return Scala.toScala(
        List.<Object>of(body == null ? "" : body.describe(), inputs, made).iterator());
  }

  private List<Object> arguments() {
    return Arrays.asList(body, inputs, kept, made, child);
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
    return other instanceof GangExec;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof GangExec node && arguments().equals(node.arguments());
  }

  @Override
  public int hashCode() {
    return arguments().hashCode();
  }
}
