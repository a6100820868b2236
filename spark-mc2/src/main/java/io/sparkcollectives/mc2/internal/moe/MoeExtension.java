package io.sparkcollectives.mc2.internal.moe;

import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import io.sparkcollectives.internal.spark.plan.Extension.TableFunction;
import java.util.List;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;

/** Registers the table function {@code moe}. */
public final class MoeExtension implements Extension {
  @Override
  public List<TableFunction> functions() {
    String keywords = "top_k normalize_top_k input_col output_col layout dtype options mesh";
    return List.of(
        new TableFunction(
            "moe",
            List.of("rows", "path", "prefix"),
            List.of(keywords.split(" ")),
            MoeExtension::call));
  }

  private static Dataset<Row> call(Arguments given) {
    MoeCall call =
        new MoeCall(given.text("path").orElseThrow(), given.text("prefix").orElseThrow());
    given.number("top_k").ifPresent(call::setTopK);
    given.get("normalize_top_k", Boolean.class, "true or false").ifPresent(call::setNormalize);
    call.setFrom(given);
    return call.transform(given.table("rows"));
  }
}
