package io.sparkcollectives.internal.python;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.spark.plan.Extension.Arguments;
import io.sparkcollectives.internal.spark.plan.Extensions;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.jspecify.annotations.Nullable;

/** The one class that the Python package looks up in a classic session. */
public final class Bridge {
  private Bridge() {}

  /** The jar's release. The Python package refuses any but its own. */
  public static String version() throws IOException {
    try (InputStream in = requireNonNull(Bridge.class.getResourceAsStream("version.txt"))) {
      return new String(in.readAllBytes(), StandardCharsets.UTF_8).strip();
    }
  }

  /** Adds the table functions to a session that was built without them. */
  public static void register(SparkSession spark) {
    Extensions.register(spark);
  }

  /**
   * Cancels the jobs with that tag. Python has stopped waiting, but its call goes on in the JVM and
   * may start another job, for instance once executors have come: that one is cancelled too.
   */
  public static void cancel(SparkSession spark, String tag) {
    SparkContext context = spark.sparkContext();
    context.addSparkListener(
        new SparkListener() {
          @Override
          public void onJobStart(SparkListenerJobStart job) {
            if (job.properties() != null
                && job.properties().getProperty("spark.job.tags", "").contains(tag)) {
              context.cancelJobsWithTag(tag);
            }
          }
        });
    context.cancelJobsWithTag(tag);
  }

  /** Makes a lazy call, by the name and the keywords of its table function. */
  public static Dataset<Row> call(
      String name, SparkSession spark, Map<String, @Nullable Object> arguments) {
    return Extensions.function(name).call(spark, List.of(), arguments, true);
  }

  /** Makes a call that gives no table, by its name in an extension's {@code eagerCalls}. */
  public static Object invoke(
      String name, SparkSession spark, Map<String, @Nullable Object> arguments) {
    return Extensions.eagerCall(name).apply(new Arguments(spark, arguments, true));
  }

  /** A tensor's slice, little-endian and in Base64: Py4J would decode an array byte by byte. */
  public static String bytes(Tensor tensor, int from, int count) {
    return Base64.getEncoder().encodeToString(Span.of(tensor).slice(from, count).toBytes());
  }
}
