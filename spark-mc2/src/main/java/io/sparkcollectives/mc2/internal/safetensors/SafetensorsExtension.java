package io.sparkcollectives.mc2.internal.safetensors;

import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import io.sparkcollectives.internal.spark.plan.Extension.TableFunction;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Registers the table function {@code read_weights}. */
public final class SafetensorsExtension implements Extension {
  @Override
  public List<TableFunction> functions() {
    List<String> arguments = List.of("path", "pattern");
    return List.of(new TableFunction("read_weights", arguments, List.of(), this::call));
  }

  private Dataset<Row> call(Arguments given) {
    String path = given.text("path").orElseThrow();
    return WeightReader.read(given.session(), path, given.text("pattern").orElseThrow());
  }
}
