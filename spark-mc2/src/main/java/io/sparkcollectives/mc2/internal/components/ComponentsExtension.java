package io.sparkcollectives.mc2.internal.components;

import io.sparkcollectives.internal.spark.plan.Extension;
import java.util.List;

/** Registers the table function {@code connected_components}. */
public final class ComponentsExtension implements Extension {
  @Override
  public List<TableFunction> functions() {
    return List.of(
        new TableFunction(
            "connected_components",
            List.of("pairs"),
            List.of("a_col", "b_col", "ranks", "options"),
            given ->
                new ComponentsCall(
                        given.text("a_col").orElse(ComponentsCall.DEFAULT.aCol()),
                        given.text("b_col").orElse(ComponentsCall.DEFAULT.bCol()),
                        given.request())
                    .transform(given.table("pairs"))));
  }
}
