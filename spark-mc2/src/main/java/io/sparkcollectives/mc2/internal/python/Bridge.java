package io.sparkcollectives.mc2.internal.python;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.internal.frame.ArrayParameters;
import io.sparkcollectives.ml.internal.fit.Grid;
import io.sparkcollectives.spi.Tensors;
import io.sparkcollectives.spi.spark.Arguments;
import io.sparkcollectives.spi.spark.TableFunctions;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.spark.ml.Estimator;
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
    TableFunctions.register(spark);
  }

  /** Ends the jobs with that tag, now and from now on. */
  public static void cancel(SparkSession spark, String tag) {
    InterruptedCall.cancel(spark.sparkContext(), tag);
  }

  /** Any lazy call, by the name and the keywords of its table function. */
  public static Dataset<Row> call(
      String name, SparkSession spark, Map<String, @Nullable Object> arguments) {
    return TableFunctions.named(name).call(spark, List.of(), arguments, true);
  }

  public static Tensor reduce(SparkSession spark, Map<String, @Nullable Object> arguments) {
    Arguments given = new Arguments(spark, arguments, true);
    Collectives.OnDataset<Row> gang = Collectives.on(given.table("df"));
    gang = given.number("ranks").map(gang::ranks).orElse(gang);
    for (Map.Entry<String, String> option : given.options().entrySet()) {
      gang = gang.option(option.getKey(), option.getValue());
    }
    return gang.reduce(given.text("column").orElseThrow(), given.reducer());
  }

  /** The models of several of our estimators, which share a gang where they can. */
  public static Object[] fit(List<Estimator<?>> estimators, Dataset<?> data) {
    return Grid.fit(estimators, data).toArray();
  }

  /** Some elements, little-endian and in Base64: Py4J would decode an array byte by byte. */
  public static String bytes(Tensor tensor, int from, int count) {
    return Base64.getEncoder().encodeToString(Tensors.span(tensor).slice(from, count).toBytes());
  }

  /**
   * NumPy's weights or biases.
   *
   * @param shapes a JSON list of {@link ArrayParameters.Shape}
   * @param values a list of byte arrays, or the name of a file, which is many times faster
   */
  public static ArrayParameters arrays(
      SparkSession spark, boolean matrices, boolean doubles, String shapes, Object values)
      throws IOException {
    try (InputStream in =
        values instanceof List<?> blocks
            ? new SequenceInputStream(
                Collections.enumeration(
                    blocks.stream().map(each -> new ByteArrayInputStream((byte[]) each)).toList()))
            : Files.newInputStream(Path.of((String) values))) {
      return new ArrayParameters(
          spark,
          matrices,
          doubles ? ElementType.FLOAT64 : ElementType.FLOAT32,
          List.of(new ObjectMapper().readValue(shapes, ArrayParameters.Shape[].class)),
          in);
    }
  }
}
