package io.sparkcollectives.mc2.internal.sql;

import static io.sparkcollectives.internal.util.Checks.require;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.internal.spark.plan.Arguments;
import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.TableFunction;
import io.sparkcollectives.internal.util.Unchecked;
import io.sparkcollectives.mc2.Activation;
import io.sparkcollectives.mc2.Layout;
import io.sparkcollectives.mc2.distributed.Mc2;
import io.sparkcollectives.mc2.distributed.Moe;
import io.sparkcollectives.mc2.internal.frame.ArrayParameters;
import io.sparkcollectives.mc2.internal.frame.FrameOperator;
import io.sparkcollectives.mc2.internal.frame.GramianOperator;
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
import java.util.function.BiFunction;
import java.util.function.Function;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Names and keywords are those of the Python package. */
public final class OperatorFunctions implements Extension {
  private static final List<ElementType> TYPES =
      List.of(ElementType.FLOAT16, ElementType.BFLOAT16, ElementType.FLOAT32, ElementType.FLOAT64);

  @Override
  public List<TableFunction> functions() {
    String rowWise = "input_col output_col layout dtype options ";
    String grouped = "bias group_col activation " + rowWise;
    return List.of(
        function(
            "grouped_matmul", "rows weights", grouped + "ranks", given -> grouped(given, false)),
        function(
            "bmm_reduce_scatter_all_to_all",
            "rows weights",
            grouped + "mesh shard_type",
            given -> grouped(given, true)),
        function(
            "moe",
            "rows path prefix",
            "top_k normalize_top_k " + rowWise + "mesh",
            OperatorFunctions::moe),
        function("gramian", "df column", "ranks dtype options", given -> gramian(given, false)),
        function("covariance", "df column", "ranks dtype options", given -> gramian(given, true)),
        function(
            "read_weights",
            "path pattern",
            "",
            given ->
                Mc2.readWeights(
                    given.session(),
                    given.text("path").orElseThrow(),
                    given.text("pattern").orElseThrow())));
  }

  private static TableFunction function(
      String name, String positional, String keywords, Function<Arguments, Dataset<Row>> body) {
    return new TableFunction(
        name,
        List.of(positional.split(" ")),
        keywords.isEmpty() ? List.of() : List.of(keywords.split(" ")),
        body);
  }

  private static Dataset<Row> grouped(Arguments given, boolean batched) {
    FrameOperator operator =
        new FrameOperator(parameters(given, "weights").orElseThrow(), batched)
            .withRequest(unused -> given.request());
    operator = set(operator, parameters(given, "bias"), FrameOperator::withBiases);
    operator = set(operator, given.text("group_col"), FrameOperator::withGroupCol);
    operator = set(operator, given.text("input_col"), FrameOperator::withInputCol);
    operator = set(operator, given.text("output_col"), FrameOperator::withOutputCol);
    operator =
        set(
            operator,
            given.choice("activation", List.of(Activation.values())),
            FrameOperator::withActivation);
    operator =
        set(operator, given.choice("layout", List.of(Layout.values())), FrameOperator::withLayout);
    operator = set(operator, given.choice("dtype", TYPES), FrameOperator::withType);
    operator = set(operator, mesh(given), (each, mesh) -> each.withMesh(mesh[0], mesh[1]));
    operator = set(operator, given.number("shard_type"), FrameOperator::withShardType);
    return operator.transform(given.table("rows"), given.readable());
  }

  private static Dataset<Row> gramian(Arguments given, boolean centred) {
    return GramianOperator.transform(
        given.table("df"),
        given.text("column").orElseThrow(),
        given.request(),
        given.choice("dtype", TYPES).orElse(ElementType.FLOAT64),
        centred);
  }

  private static Dataset<Row> moe(Arguments given) {
    Moe moe = Mc2.moe(given.text("path").orElseThrow(), given.text("prefix").orElseThrow());
    moe = set(moe, given.number("top_k"), Moe::topK);
    moe =
        set(moe, given.get("normalize_top_k", Boolean.class, "true or false"), Moe::normalizeTopK);
    moe = set(moe, given.text("input_col"), Moe::inputCol);
    moe = set(moe, given.text("output_col"), Moe::outputCol);
    moe = set(moe, given.choice("layout", List.of(Layout.values())), Moe::layout);
    moe = set(moe, given.choice("dtype", TYPES), Moe::elementType);
    moe = set(moe, mesh(given), (each, mesh) -> each.mesh(mesh[0], mesh[1]));
    for (Map.Entry<String, String> option : given.options().entrySet()) {
      moe = moe.option(option.getKey(), option.getValue());
    }
    return moe.transform(given.table("rows"));
  }

  private static <B, V> B set(B builder, Optional<V> value, BiFunction<B, V, B> setter) {
    return value.map(given -> setter.apply(builder, given)).orElse(builder);
  }

  private static Optional<Object> parameters(Arguments given, String name) {
    return Optional.ofNullable(given.values().get(name))
        .map(value -> value instanceof ArrayParameters ? value : given.table(name));
  }

  private static Optional<int[]> mesh(Arguments given) {
    return given
        .get("mesh", List.class, "array(ep, tp)")
        .map(
            pair -> {
              require(pair.size() == 2, "mesh is %s; expected array(ep, tp).", pair);
              return new int[] {
                Arguments.whole("ep", pair.get(0)), Arguments.whole("tp", pair.get(1))
              };
            });
  }

  @Override
  public Map<String, Function<Arguments, Object>> eagerCalls() {
    return Map.of("arrays", given -> Unchecked.call(() -> arrays(given)));
  }

  /**
   * NumPy's weights or biases. {@code shapes} is a JSON list of {@link ArrayParameters.Shape}. The
   * values come in the {@code file}, or many times slower as a list of byte arrays, {@code blocks}.
   */
  private static ArrayParameters arrays(Arguments given) throws IOException {
    List<?> blocks = given.get("blocks", List.class, "a list").orElse(List.of());
    Optional<String> file = given.text("file");
    try (InputStream in =
        file.isPresent()
            ? Files.newInputStream(Path.of(file.get()))
            : new SequenceInputStream(
                Collections.enumeration(
                    blocks.stream()
                        .map(each -> new ByteArrayInputStream((byte[]) each))
                        .toList()))) {
      return new ArrayParameters(
          given.session(),
          given.get("matrices", Boolean.class, "a boolean").orElseThrow(),
          given.choice("dtype", List.of(ElementType.FLOAT32, ElementType.FLOAT64)).orElseThrow(),
          List.of(
              new ObjectMapper()
                  .readValue(given.text("shapes").orElseThrow(), ArrayParameters.Shape[].class)),
          in);
    }
  }
}
