package io.sparkcollectives.internal.python;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.spark.plan.Arguments;
import io.sparkcollectives.internal.spark.plan.Extensions;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/** The one class that the Python package looks up in a classic session. */
public final class Bridge {
  private Bridge() {}

  /** The package refuses a jar of another release, as this class may change with each. */
  public static String version() throws IOException {
    try (InputStream in = requireNonNull(Bridge.class.getResourceAsStream("version.txt"))) {
      return new String(in.readAllBytes(), StandardCharsets.UTF_8).strip();
    }
  }

  public static void register(SparkSession spark) {
    Extensions.register(spark);
  }

  /** Ends the jobs with that tag, now and from now on. */
  public static void cancel(SparkSession spark, String tag) {
    InterruptedCall.cancel(spark.sparkContext(), tag);
  }

  /** Any lazy call, by the name and the keywords of its table function. */
  public static Dataset<Row> call(
      String name, SparkSession spark, Map<String, @Nullable Object> arguments) {
    return Extensions.function(name).call(spark, List.of(), arguments, true);
  }

  /** Any call that gives no table, by its name in {@link Extension#eagerCalls}. */
  public static Object invoke(
      String name, SparkSession spark, Map<String, @Nullable Object> arguments) {
    return Extensions.eagerCall(name).apply(new Arguments(spark, arguments, true));
  }

  /** Some elements, little-endian and in Base64: Py4J would decode an array byte by byte. */
  public static String bytes(Tensor tensor, int from, int count) {
    return Base64.getEncoder().encodeToString(Span.of(tensor).slice(from, count).toBytes());
  }
}
