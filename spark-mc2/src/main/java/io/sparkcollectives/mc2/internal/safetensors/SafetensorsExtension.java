package io.sparkcollectives.mc2.internal.safetensors;

import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.TableFunction;
import java.util.List;

/** Registers the table function {@code read_weights}. */
public final class SafetensorsExtension implements Extension {
  @Override
  public List<TableFunction> functions() {
    return List.of(
        new TableFunction(
            "read_weights",
            List.of("path", "pattern"),
            List.of(),
            given ->
                WeightReader.read(
                    given.session(),
                    given.text("path").orElseThrow(),
                    given.text("pattern").orElseThrow())));
  }
}
