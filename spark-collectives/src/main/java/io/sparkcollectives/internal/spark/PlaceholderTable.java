package io.sparkcollectives.internal.spark;

import java.util.List;
import java.util.function.Supplier;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import scala.collection.immutable.Seq;

/**
 * A plan leaf that stands for a table argument while a SQL table function builds its plan. It has
 * the table's columns, but hides the table from Catalyst.
 */
public final class PlaceholderTable extends LogicalPlan {
  private final Supplier<LogicalPlan> real;

  /** Takes a supplier, because Catalyst would traverse a plan among the constructor's arguments. */
  public PlaceholderTable(Supplier<LogicalPlan> real) {
    this.real = real;
  }

  public LogicalPlan real() {
    return real.get();
  }

  @Override
  public Seq<Attribute> output() {
    return ScalaInterop.seq(Catalyst.output(real()));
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
    return ScalaInterop.seq(List.of());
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
    return other instanceof PlaceholderTable;
  }
}
