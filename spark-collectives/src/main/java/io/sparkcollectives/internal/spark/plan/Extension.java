package io.sparkcollectives.internal.spark.plan;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.spark.plan.Extension.TableFunction;
import io.sparkcollectives.internal.util.Checks;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.SparkSessionExtensions;
import org.jspecify.annotations.Nullable;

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

  /**
   * A lazy call that SQL and Python make by name, with arguments by position or by keyword.
   *
   * @param positional the names of the first arguments, which are required
   * @param keywords the names of the optional arguments
   */
  record TableFunction(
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

  /**
   * The arguments of one call of a {@link TableFunction}.
   *
   * @param readable false while Spark analyses a query, when no job may read the tables
   */
  record Arguments(SparkSession session, Map<String, @Nullable Object> values, boolean readable) {
    /** Gives an optional argument. {@code expected} describes its type in the error. */
    public <T> Optional<T> get(String name, Class<T> type, String expected) {
      Object value = values.get(name);
      if (value != null && !type.isInstance(value)) {
        throw Checks.badArgument(
            "%s is %s; expected %s.",
            name, value instanceof Dataset<?> ? "a table" : "'" + value + "'", expected);
      }
      return Optional.ofNullable(type.cast(value));
    }

    @SuppressWarnings("unchecked")
    public Dataset<Row> table(String name) {
      return (Dataset<Row>) get(name, Dataset.class, "TABLE(...)").orElseThrow();
    }

    public Optional<String> text(String name) {
      return get(name, String.class, "a string");
    }

    /** Gives a string or an array of strings; none if the argument is not given. */
    public List<String> texts(String name) {
      Object value = values.get(name);
      List<?> all =
          value == null ? List.of() : value instanceof List<?> list ? list : List.of(value);
      require(
          all.stream().allMatch(String.class::isInstance),
          "%s is '%s'; expected a string or an array of strings.",
          name,
          value);
      return all.stream().map(String.class::cast).toList();
    }

    public Optional<Double> decimal(String name) {
      return get(name, Number.class, "a number").map(Number::doubleValue);
    }

    public Optional<Integer> number(String name) {
      return Optional.ofNullable(values.get(name)).map(value -> whole(name, value));
    }

    public static int whole(String name, @Nullable Object value) {
      if ((value instanceof Integer
              || value instanceof Long
              || value instanceof Short
              || value instanceof Byte)
          && ((Number) value).longValue() == ((Number) value).intValue()) {
        return ((Number) value).intValue();
      }
      throw Checks.badArgument("%s is '%s'; expected a whole number below 2^31.", name, value);
    }

    /** Gives the choice that the argument names, in any letter case. */
    public <T> Optional<T> choice(String name, List<T> choices) {
      String given = text(name).orElse(null);
      if (given == null) {
        return Optional.empty();
      }
      List<String> words =
          choices.stream().map(choice -> choice.toString().toLowerCase(Locale.ROOT)).toList();
      int found = words.indexOf(given.toLowerCase(Locale.ROOT));
      int last = words.size() - 1;
      String expected = String.join(", ", words.subList(0, last)) + " or " + words.get(last);
      require(found >= 0, "%s is '%s'; expected %s.", name, given, expected);
      return Optional.of(choices.get(found));
    }

    /** Gives the built-in reducer that the argument {@code op} names; SUM by default. */
    public ReduceOp reducer() {
      return choice(
              "op",
              List.of(
                  ReduceOp.SUM,
                  ReduceOp.PROD,
                  ReduceOp.MIN,
                  ReduceOp.MAX,
                  ReduceOp.AVG,
                  ReduceOp.BAND,
                  ReduceOp.BOR,
                  ReduceOp.BXOR))
          .orElse(ReduceOp.SUM);
    }

    /** Gives the gang's size and settings, from the arguments {@code ranks} and {@code options}. */
    public GangRequest request() {
      GangRequest request =
          number("ranks").map(GangRequest.DEFAULT::withRanks).orElse(GangRequest.DEFAULT);
      for (Map.Entry<String, String> option : options().entrySet()) {
        request = request.withOption(option.getKey(), option.getValue());
      }
      return request;
    }

    public Map<String, String> options() {
      Map<?, ?> given =
          get("options", Map.class, "a map such as map('timeout', '5min')").orElse(Map.of());
      Map<String, String> options = new LinkedHashMap<>();
      given.forEach((name, value) -> options.put(String.valueOf(name), String.valueOf(value)));
      return options;
    }
  }
}
