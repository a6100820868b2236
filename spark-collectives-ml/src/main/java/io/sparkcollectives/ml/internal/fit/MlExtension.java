package io.sparkcollectives.ml.internal.fit;

import io.sparkcollectives.internal.spark.plan.Extension;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Lets Python fit several estimators in one gang. */
public final class MlExtension implements Extension {
  @Override
  @SuppressWarnings("unchecked")
  public Map<String, Function<Arguments, Object>> eagerCalls() {
    return Map.of(
        "fit",
        given ->
            GangFits.fitAll(
                (List<GangEstimator<?>>)
                    given.get("estimators", List.class, "a list").orElseThrow(),
                given.table("df")));
  }
}
