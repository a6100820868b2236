package io.sparkcollectives.mc2.internal.gramian;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.Extension.TableFunction;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import java.util.List;

/** Registers the table functions {@code gramian} and {@code covariance}. */
public final class GramianExtension implements Extension {
  @Override
  public List<TableFunction> functions() {
    return List.of(function("gramian", false), function("covariance", true));
  }

  private static TableFunction function(String name, boolean centred) {
    return new TableFunction(
        name,
        List.of("df", "column"),
        List.of("ranks", "dtype", "options"),
        given ->
            GramianOperator.transform(
                given.table("df"),
                given.text("column").orElseThrow(),
                given.request(),
                given.choice("dtype", Operands.FLOATING_TYPES).orElse(ElementType.FLOAT64),
                centred));
  }
}
