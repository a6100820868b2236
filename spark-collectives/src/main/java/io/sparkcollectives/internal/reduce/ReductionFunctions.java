package io.sparkcollectives.internal.reduce;

import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import io.sparkcollectives.internal.spark.plan.Extension.TableFunction;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Offers the collectives on a vector column to SQL and to Python. */
public final class ReductionFunctions implements Extension {
  @Override
  public List<TableFunction> functions() {
    List<String> positional = List.of("df", "column");
    List<String> keywords = List.of("op", "ranks", "options");
    return List.of(
        new TableFunction(
            "all_reduce", positional, keywords, given -> calls(given).allReduce(given.reducer())),
        new TableFunction(
            "reduce_scatter",
            positional,
            keywords,
            given -> calls(given).reduceScatter(given.reducer())),
        new TableFunction(
            "all_gather",
            positional,
            List.of("ranks", "options"),
            given -> calls(given).allGather()));
  }

  private static ColumnCollectives calls(Arguments given) {
    return new ColumnCollectives(
        given.table("df"), given.text("column").orElseThrow(), given.request());
  }

  @Override
  public Map<String, Function<Arguments, Object>> eagerCalls() {
    return Map.of("reduce", given -> calls(given).reduce(given.reducer()));
  }
}
