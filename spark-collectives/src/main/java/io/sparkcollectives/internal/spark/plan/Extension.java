package io.sparkcollectives.internal.spark.plan;

import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.spark.sql.SparkSessionExtensions;

/**
 * A feature's entry points for SQL and Python. {@link java.util.ServiceLoader} finds an
 * implementation by its line in the module's {@code META-INF/services}.
 */
public interface Extension {
  /** The feature's lazy calls, which give a table. */
  default List<TableFunction> functions() {
    return List.of();
  }

  /** Calls that give anything but a table, by name. Only a classic Python session can make them. */
  default Map<String, Function<Arguments, Object>> eagerCalls() {
    return Map.of();
  }

  /** Adds the feature's own rules to a session that is being built. */
  default void inject(SparkSessionExtensions extensions) {}
}
