package io.sparkcollectives.internal.spark;

import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import scala.collection.immutable.Seq;

/** The columns of a table without its rows, for the time that a table function builds its plan. */
public final class StandIn extends LogicalPlan {
  private final Supplier<LogicalPlan> real;

  /** Catalyst would look into a plan that is an argument itself. */
  public StandIn(Supplier<LogicalPlan> real) {
    this.real = real;
  }

  public LogicalPlan real() {
    return real.get();
  }

  @Override
  public Seq<Attribute> output() {
    return Seqs.of(Catalyst.output(real()));
  }

  @Override
  public AttributeSet producedAttributes() {
    return outputSet();
  }

  @Override
  public boolean isStreaming() {
    return real().isStreaming();
  }

  @Override
  public Seq<LogicalPlan> children() {
    return Seqs.of(List.of());
  }

  @Override
  public LogicalPlan withNewChildrenInternal(scala.collection.IndexedSeq<LogicalPlan> children) {
    return this;
  }

  @Override
  public int productArity() {
    return 1;
  }

  @Override
  public Object productElement(int index) {
    return real;
  }

  @Override
  public boolean canEqual(Object other) {
    return other instanceof StandIn;
  }
}
