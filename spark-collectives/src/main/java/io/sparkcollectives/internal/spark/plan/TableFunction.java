package io.sparkcollectives.internal.spark.plan;

import static io.sparkcollectives.internal.util.Checks.require;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/**
 * A lazy call that SQL and Python make by name, with arguments by position or by keyword.
 *
 * @param positional the names of the first arguments, which are required
 * @param keywords the names of the optional arguments
 */
public record TableFunction(
    String name,
    List<String> positional,
    List<String> keywords,
    Function<Arguments, Dataset<Row>> body) {

  /** Checks the arguments and makes the call. A null stands for an argument that is not given. */
  public Dataset<Row> call(
      SparkSession session,
      List<@Nullable Object> byPosition,
      Map<String, @Nullable Object> byName,
      boolean readable) {
    List<String> names = Stream.concat(positional.stream(), keywords.stream()).toList();
    require(
        byPosition.size() <= names.size(),
        "%s has %d arguments; expected at most these: %s.",
        name,
        byPosition.size(),
        names);
    Map<String, @Nullable Object> all = new HashMap<>();
    IntStream.range(0, byPosition.size()).forEach(i -> all.put(names.get(i), byPosition.get(i)));
    for (String key : byName.keySet()) {
      require(
          names.contains(key), "%s has no argument '%s'; expected one of %s.", name, key, names);
      require(!all.containsKey(key), "%s has the argument %s twice.", name, key);
    }
    all.putAll(byName);
    for (String key : positional) {
      require(
          all.get(key) != null,
          "%s lacks the argument %s; expected at least %s.",
          name,
          key,
          positional);
    }
    return body.apply(new Arguments(session, all, readable));
  }
}
