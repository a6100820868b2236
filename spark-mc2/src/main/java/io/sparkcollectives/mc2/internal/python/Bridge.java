package io.sparkcollectives.mc2.internal.python;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.distributed.Collectives;
import io.sparkcollectives.mc2.distributed.Gramian;
import io.sparkcollectives.mc2.distributed.Mc2;
import io.sparkcollectives.mc2.distributed.Moe;
import io.sparkcollectives.spi.Checks;
import io.sparkcollectives.spi.Tensors;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.stream.Stream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** The one class that the Python package looks up. It calls the builders that it gets directly. */
public final class Bridge {
  private Bridge() {}

  /** The package refuses a jar of another release, as this class may change with each. */
  public static String version() throws IOException {
    try (InputStream in = requireNonNull(Bridge.class.getResourceAsStream("version.txt"))) {
      return new String(in.readAllBytes(), StandardCharsets.UTF_8).strip();
    }
  }

  public static Collectives<Row> on(Dataset<Row> data) {
    return Collectives.on(data);
  }

  public static ReduceOp reducer(String name) {
    return Stream.of(
            ReduceOp.SUM,
            ReduceOp.PROD,
            ReduceOp.MIN,
            ReduceOp.MAX,
            ReduceOp.AVG,
            ReduceOp.BAND,
            ReduceOp.BOR,
            ReduceOp.BXOR)
        .filter(op -> op.name().equalsIgnoreCase(name))
        .findAny()
        .orElseThrow(
            () ->
                Checks.badArgument(
                    "op is '%s'; expected sum, prod, min, max, avg, band, bor or bxor.", name));
  }

  public static ElementType elementType(String name) {
    return Stream.of(ElementType.values())
        .filter(type -> !type.isInteger() && type.name().equalsIgnoreCase(name))
        .findAny()
        .orElseThrow(
            () ->
                Checks.badArgument(
                    "dtype is '%s'; expected float16, bfloat16, float32 or float64.", name));
  }

  /** Some elements, little-endian and in Base64: Py4J would decode an array byte by byte. */
  public static String bytes(Tensor tensor, int from, int count) {
    return Base64.getEncoder().encodeToString(Tensors.span(tensor).slice(from, count).toBytes());
  }

  public static Mc2.Grouped groupedMatMul(Dataset<Row> weights) {
    return Mc2.groupedMatMul(weights);
  }

  public static Mc2.Batched batchMatMul(Dataset<Row> weights) {
    return Mc2.batchMatMulReduceScatterAllToAll(weights);
  }

  public static Moe moe(String path, String prefix) {
    return Mc2.moe(path, prefix);
  }

  public static Gramian gramian(String column) {
    return Mc2.gramian(column);
  }

  public static Dataset<Row> readWeights(SparkSession spark, String path, String pattern) {
    return Mc2.readWeights(spark, path, pattern);
  }

  public static ArrayTable arrays(SparkSession spark, String dtype, boolean matrices) {
    return new ArrayTable(spark, elementType(dtype), matrices);
  }
}
