package io.sparkcollectives.internal.spark.plan;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.Scala;
import io.sparkcollectives.internal.spark.Seqs;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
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
   * What does not change as the plan is optimised.
   *
   * @param identity equal for nodes that give the same result from the same tables
   * @param addedBytes what it adds to each row; empty if it makes rows of its own
   * @param small whether those are taken to be no larger than its input
   */
  record Form(
      PlanOperator operator, Object identity, OptionalLong addedBytes, boolean small, Kind kind) {
    /** A form that equals only its own copies. */
    Form(PlanOperator operator, OptionalLong addedBytes, boolean small, Kind kind) {
      this(operator, new Object(), addedBytes, small, kind);
    }

    @Override
    public boolean equals(@Nullable Object other) {
      return other instanceof Form form && identity.equals(form.identity);
    }

    @Override
    public int hashCode() {
      return identity.hashCode();
    }

    boolean isRowWise() {
      return addedBytes.isPresent();
    }

    /** Whether each row of the input gives its own rows, which have its columns. */
    boolean keepsColumns() {
      return isRowWise() || isJoin();
    }

    boolean isJoin() {
      return kind == Kind.TOTAL_JOIN || kind == Kind.PARTIAL_JOIN;
    }

    /** Whether the first n rows come from the input's first n. */
    boolean allowsLimit() {
      return isRowWise() || kind == Kind.TOTAL_JOIN;
    }
  }

  /** How the node uses its children. */
  enum Kind {
    PLAIN,
    /** See {@link PlanOperator#enclosing}. */
    ENCLOSING,
    /** Pairs each row of its input with rows of its further table, unless that is empty. */
    TOTAL_JOIN,
    /** Pairs any rows of its input. All its columns are nullable. */
    PARTIAL_JOIN
  }

  final Form form;
  final Seq<Attribute> inputs;
  final Seq<Attribute> made;

  /** Positions among the inputs of those that nothing above reads. */
  final Set<Integer> dropped;

  final LogicalPlan child;

  /** Further tables that it reads whole. */
  final Seq<LogicalPlan> others;

  public OperatorNode(
      Form form,
      Seq<Attribute> inputs,
      Seq<Attribute> made,
      Set<Integer> dropped,
      LogicalPlan child,
      Seq<LogicalPlan> others) {
    this.form = form;
    this.inputs = inputs;
    this.made = made;
    this.dropped = dropped;
    this.child = child;
    this.others = others;
  }

  OperatorNode over(LogicalPlan other) {
    return new OperatorNode(form, inputs, made, dropped, other, others);
  }

  private OperatorNode over(List<LogicalPlan> all) {
    return new OperatorNode(
        form, inputs, made, dropped, all.get(0), Seqs.of(all.subList(1, all.size())));
  }

  OperatorNode identifiedBy(Object identity) {
    Form same =
        new Form(
            form.operator(),
            List.of(identity, form.operator().version()),
            form.addedBytes(),
            form.small(),
            form.kind());
    return new OperatorNode(same, inputs, made, dropped, child, others);
  }

  /** The columns that pass through: the child's, and in a join then the other table's. */
  List<Attribute> kept() {
    List<Attribute> read = Seqs.list(inputs);
    return (!form.isJoin() ? List.of(child) : Seqs.list(children()))
        .stream()
            .flatMap(table -> Catalyst.output(table).stream())
            .map(column -> form.kind() == Kind.PARTIAL_JOIN ? column.withNullability(true) : column)
            .filter(
                column ->
                    form.keepsColumns()
                        && dropped.stream()
                            .noneMatch(i -> read.get(i).exprId().equals(column.exprId())))
            .toList();
  }

  @Override
  public Seq<Attribute> output() {
    return Seqs.of(Stream.concat(kept().stream(), Seqs.list(made).stream()).toList());
  }

  @Override
  public AttributeSet producedAttributes() {
    return AttributeSet.apply(Seqs.of(List.<Expression>copyOf(Seqs.list(made))));
  }

  @Override
  public AttributeSet references() {
    List<Expression> read = new ArrayList<>(Seqs.list(inputs));
    if (!form.isJoin()) {
      Seqs.list(others).forEach(table -> read.addAll(Catalyst.output(table)));
    }
    return AttributeSet.apply(Seqs.of(read));
  }

  /**
   * Every session analyses a plan before it runs it, also one that has only a global view of it.
   */
  @Override
  public boolean resolved() {
    Option<SparkSession> session = SparkSession.getActiveSession();
    if (session.isDefined()) {
      Plans.register(session.get());
    }
    return childrenResolved();
  }

  @Override
  public Option<Object> maxRows() {
    return form.isRowWise() ? child.maxRows() : Option.empty();
  }

  @Override
  public Statistics stats() {
    Statistics input = child.stats();
    BigInteger bytes = input.sizeInBytes().bigInteger();
    if (form.isRowWise()) {
      long rowBytes = Long.BYTES + (long) child.schema().defaultSize();
      BigInteger rows =
          input.rowCount().isDefined()
              ? input.rowCount().get().bigInteger()
              : bytes.divide(BigInteger.valueOf(rowBytes)).add(BigInteger.ONE);
      rows = maxRows().isDefined() ? rows.min(BigInteger.valueOf((Long) maxRows().get())) : rows;
      bytes = bytes.add(rows.multiply(BigInteger.valueOf(form.addedBytes().getAsLong())));
    } else if (!form.small()) {
      bytes = BigInteger.valueOf(Long.MAX_VALUE);
    }
    return new Statistics(
        new scala.math.BigInt(bytes),
        form.isRowWise() ? input.rowCount() : Option.empty(),
        org.apache.spark.sql.catalyst.expressions.AttributeMap$.MODULE$.empty(),
        false);
  }

  @Override
  public Seq<LogicalPlan> children() {
    return Seqs.of(child, others);
  }

  @Override
  public LogicalPlan withNewChildrenInternal(scala.collection.IndexedSeq<LogicalPlan> children) {
    return over(Seqs.list(children));
  }

  /** The same, as Scala 2.13 calls it. */
  public TreeNode<LogicalPlan> withNewChildrenInternal(
      scala.collection.immutable.IndexedSeq<LogicalPlan> children) {
    return over(Seqs.list(children));
  }

  @Override
  public String nodeName() {
    return form.operator().name();
  }

  @Override
  public scala.collection.Iterator<Object> stringArgs() {
    return Scala.toScala(List.<Object>of(form.operator().details(), inputs, made).iterator());
  }

  private List<Object> arguments() {
    return List.of(form, inputs, made, dropped, child, others);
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
