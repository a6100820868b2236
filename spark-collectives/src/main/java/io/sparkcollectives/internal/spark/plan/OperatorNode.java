package io.sparkcollectives.internal.spark.plan;

import static io.sparkcollectives.internal.spark.ScalaInterop.list;
import static io.sparkcollectives.internal.spark.ScalaInterop.seq;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.ScalaInterop;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Statistics;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.collection.immutable.Seq;

/**
 * An operator in a logical plan. Catalyst copies it through its constructor and its product.
 *
 * <p>One class serves Scala 2.12 and 2.13, though Spark's {@code Seq} is another class in each. It
 * returns the immutable one, for which javac adds a bridge, and takes both as arguments.
 */
public final class OperatorNode extends LogicalPlan {
  /**
   * The part of a node that does not change as the plan is optimised.
   *
   * @param addedBytes what a ROW_WISE operator adds to each row
   * @param identity equal for nodes that give the same result from the same tables
   */
  record Definition(PlanOperator operator, NodeKind kind, long addedBytes, Object identity) {
    /** Makes a definition that equals no other. */
    Definition(PlanOperator operator, NodeKind kind, long addedBytes) {
      this(operator, kind, addedBytes, new Object());
    }

    Definition identifiedBy(Object other) {
      return new Definition(operator, kind, addedBytes, other);
    }

    @Override
    public boolean equals(@Nullable Object other) {
      return other instanceof Definition that && identity.equals(that.identity);
    }

    @Override
    public int hashCode() {
      return identity.hashCode();
    }

    boolean isRowWise() {
      return kind == NodeKind.ROW_WISE;
    }

    boolean isJoin() {
      return kind == NodeKind.TOTAL_JOIN || kind == NodeKind.PARTIAL_JOIN;
    }

    /** Whether each output row stems from one input row, and has its columns. */
    boolean keepsColumns() {
      return isRowWise() || isJoin();
    }

    /** Whether the first n output rows stem from the first n input rows. */
    boolean allowsLimit() {
      return isRowWise() || kind == NodeKind.TOTAL_JOIN;
    }
  }

  /** How the node's output relates to its children's. */
  enum NodeKind {
    /** Adds a column to each input row. */
    ROW_WISE,
    /** Makes new rows, which are taken to be no larger than the input. */
    SMALL_TABLE,
    /** Makes new rows of unknown size. */
    TABLE,
    /** See {@link PlanOperator#enclosing}. */
    ENCLOSING,
    /** Pairs every input row with rows of the other table, unless that is empty. */
    TOTAL_JOIN,
    /** Pairs some input rows with rows of the other table. All its columns are nullable. */
    PARTIAL_JOIN
  }

  final Definition definition;
  final Seq<Attribute> inputs;
  final Seq<Attribute> added;

  /** Positions in {@code inputs} of the columns that nothing above the node reads. */
  final Set<Integer> dropped;

  final LogicalPlan child;

  /** Further tables that the operator reads whole, such as its weights. */
  final Seq<LogicalPlan> others;

  public OperatorNode(
      Definition definition,
      Seq<Attribute> inputs,
      Seq<Attribute> added,
      Set<Integer> dropped,
      LogicalPlan child,
      Seq<LogicalPlan> others) {
    this.definition = definition;
    this.inputs = inputs;
    this.added = added;
    this.dropped = dropped;
    this.child = child;
    this.others = others;
  }

  static OperatorNode of(
      Definition definition,
      List<LogicalPlan> children,
      List<Attribute> inputs,
      List<Attribute> added) {
    Seq<LogicalPlan> others = seq(children.subList(1, children.size()));
    return new OperatorNode(definition, seq(inputs), seq(added), Set.of(), children.get(0), others);
  }

  OperatorNode over(LogicalPlan other) {
    return new OperatorNode(definition, inputs, added, dropped, other, others);
  }

  private OperatorNode over(List<LogicalPlan> all) {
    return new OperatorNode(
        definition, inputs, added, dropped, all.get(0), seq(all.subList(1, all.size())));
  }

  OperatorNode identifiedBy(Object identity) {
    Definition same = definition.identifiedBy(List.of(identity, definition.operator().version()));
    return new OperatorNode(same, inputs, added, dropped, child, others);
  }

  /** The columns that pass through: the child's, and in a join then the other table's. */
  List<Attribute> kept() {
    if (!definition.keepsColumns()) {
      return List.of();
    }
    List<?> unread = dropped.stream().map(list(inputs)::get).map(Attribute::exprId).toList();
    List<LogicalPlan> tables = definition.isJoin() ? list(children()) : List.of(child);
    return tables.stream()
        .flatMap(table -> Catalyst.output(table).stream())
        .filter(column -> !unread.contains(column.exprId()))
        .map(
            column ->
                definition.kind() == NodeKind.PARTIAL_JOIN ? column.withNullability(true) : column)
        .toList();
  }

  @Override
  public Seq<Attribute> output() {
    return seq(Stream.concat(kept().stream(), list(added).stream()).toList());
  }

  @Override
  public AttributeSet producedAttributes() {
    return AttributeSet.apply(seq(List.<Expression>copyOf(list(added))));
  }

  @Override
  public AttributeSet references() {
    List<Expression> read = new ArrayList<>(list(inputs));
    if (!definition.isJoin()) {
      list(others).forEach(table -> read.addAll(Catalyst.output(table)));
    }
    return AttributeSet.apply(seq(read));
  }

  /**
   * Also registers our rules with the active session. Every session analyses a plan before it runs
   * it, even one that knows the plan only through a global view.
   */
  @Override
  public boolean resolved() {
    Option<SparkSession> session = SparkSession.getActiveSession();
    if (session.isDefined()) {
      Extensions.registerRules(session.get());
    }
    return childrenResolved();
  }

  @Override
  public Option<Object> maxRows() {
    return definition.isRowWise() ? child.maxRows() : Option.empty();
  }

  @Override
  public Statistics stats() {
    Statistics input = child.stats();
    BigInteger bytes = input.sizeInBytes().bigInteger();
    if (definition.isRowWise()) {
      long rowBytes = Long.BYTES + (long) child.schema().defaultSize();
      BigInteger rows =
          input.rowCount().isDefined()
              ? input.rowCount().get().bigInteger()
              : bytes.divide(BigInteger.valueOf(rowBytes)).add(BigInteger.ONE);
      rows = maxRows().isDefined() ? rows.min(BigInteger.valueOf((Long) maxRows().get())) : rows;
      bytes = bytes.add(rows.multiply(BigInteger.valueOf(definition.addedBytes())));
    } else if (definition.kind() != NodeKind.SMALL_TABLE) {
      bytes = BigInteger.valueOf(Long.MAX_VALUE);
    }
    return new Statistics(
        new scala.math.BigInt(bytes),
        definition.isRowWise() ? input.rowCount() : Option.empty(),
        org.apache.spark.sql.catalyst.expressions.AttributeMap$.MODULE$.empty(),
        false);
  }

  @Override
  public Seq<LogicalPlan> children() {
    return seq(child, others);
  }

  @Override
  public LogicalPlan withNewChildrenInternal(scala.collection.IndexedSeq<LogicalPlan> children) {
    return over(list(children));
  }

  /** The overload that Spark calls on Scala 2.13. */
  public TreeNode<LogicalPlan> withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<LogicalPlan> children) {
    return over(list(children));
  }

  @Override
  public String nodeName() {
    return definition.operator().name();
  }

  @Override
  public scala.collection.Iterator<Object> stringArgs() {
    return ScalaInterop.toScala(
        List.<Object>of(definition.operator().details(), inputs, added).iterator());
  }

  private List<Object> arguments() {
    return List.of(definition, inputs, added, dropped, child, others);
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
    return other instanceof OperatorNode;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof OperatorNode node && arguments().equals(node.arguments());
  }

  @Override
  public int hashCode() {
    return arguments().hashCode();
  }
}
