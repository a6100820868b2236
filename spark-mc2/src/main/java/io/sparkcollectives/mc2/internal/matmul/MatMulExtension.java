package io.sparkcollectives.mc2.internal.matmul;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import io.sparkcollectives.internal.spark.plan.Extension.TableFunction;
import io.sparkcollectives.internal.util.Unchecked;
import io.sparkcollectives.mc2.Activation;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Registers the grouped matmul's table functions, and the call that takes NumPy's weights. */
public final class MatMulExtension implements Extension {
  @Override
  public List<TableFunction> functions() {
    String shared = "bias group_col activation input_col output_col layout dtype options ";
    return List.of(
        function("grouped_matmul", shared + "ranks", false),
        function("bmm_reduce_scatter_all_to_all", shared + "mesh shard_type", true));
  }

  private static TableFunction function(String name, String keywords, boolean batched) {
    return new TableFunction(
        name,
        List.of("rows", "weights"),
        List.of(keywords.split(" ")),
        given -> call(given, batched));
  }

  private static Dataset<Row> call(Arguments given, boolean batched) {
    MatMulCall call = new MatMulCall(parameters(given, "weights").orElseThrow(), batched);
    call.setFrom(given);
    parameters(given, "bias").ifPresent(call::setBiases);
    given.text("group_col").ifPresent(call::setGroupCol);
    given.choice("activation", List.of(Activation.values())).ifPresent(call::setActivation);
    given.number("shard_type").ifPresent(call::setShardType);
    return call.transform(given.table("rows"), given.readable());
  }

  private static Optional<Object> parameters(Arguments given, String name) {
    return Optional.ofNullable(given.values().get(name))
        .map(value -> value instanceof ArrayParameters ? value : given.table(name));
  }

  @Override
  public Map<String, Function<Arguments, Object>> eagerCalls() {
    return Map.of("arrays", given -> Unchecked.call(() -> arrays(given)));
  }

  /**
   * Reads NumPy's weights or biases. {@code shapes} is a JSON list of {@link
   * ArrayParameters.ArrayShape}. The values come in {@code file}, or much slower as the byte arrays
   * {@code blocks}.
   */
  private static ArrayParameters arrays(Arguments given) throws IOException {
    List<?> blocks = given.get("blocks", List.class, "a list").orElse(List.of());
    var streams = blocks.stream().map(each -> new ByteArrayInputStream((byte[]) each)).toList();
    String shapes = given.text("shapes").orElseThrow();
    Optional<String> file = given.text("file");
    try (InputStream in =
        file.isPresent()
            ? Files.newInputStream(Path.of(file.get()))
            : new SequenceInputStream(Collections.enumeration(streams))) {
      return new ArrayParameters(
          given.session(),
          given.get("matrices", Boolean.class, "a boolean").orElseThrow(),
          given.choice("dtype", List.of(ElementType.FLOAT32, ElementType.FLOAT64)).orElseThrow(),
          List.of(new ObjectMapper().readValue(shapes, ArrayParameters.ArrayShape[].class)),
          in);
    }
  }
}
