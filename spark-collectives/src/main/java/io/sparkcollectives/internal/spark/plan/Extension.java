package io.sparkcollectives.internal.spark.plan;

import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.spark.sql.SparkSessionExtensions;

/**
 * What a feature gives to SQL and to Python. {@link java.util.ServiceLoader} finds it, by its line
 * in the module's {@code META-INF/services}.
 */
public interface Extension {
  /** The lazy calls. */
  default List<TableFunction> functions() {
    return List.of();
  }

  /** Calls by name that give anything but a table, and so serve only a classic Python session. */
  default Map<String, Function<Arguments, Object>> eagerCalls() {
    return Map.of();
  }

  /** Adds the feature's own rules to a session that is being built. */
  default void inject(SparkSessionExtensions extensions) {}
}
