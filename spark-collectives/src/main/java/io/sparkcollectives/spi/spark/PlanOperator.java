package io.sparkcollectives.spi.spark;

import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/**
 * What a node of a query plan does.
 *
 * @param name the call, such as {@code Mc2.gramian}
 * @param details for explain and the SQL tab, until a query says more
 * @param run gives the output rows, lazily. It is run on the driver, once for each query
 * @param version stands for the files that it reads, so that Spark takes no cached result of others
 */
public record PlanOperator(
    String name, String details, Function<Input, JavaRDD<InternalRow>> run, Object version) {
  public PlanOperator(String name, String details, Function<Input, JavaRDD<InternalRow>> run) {
    this(name, details, run, "");
  }

  public PlanOperator withVersion(Object files) {
    return new PlanOperator(name, details, run, files);
  }

  /** Rows, which Spark reuses, and their columns. */
  public record Table(JavaRDD<InternalRow> rows, StructType schema) {}

  /**
   * The node's input in one query. Spark leaves out the columns that nothing reads.
   *
   * @param read where the operator's columns stand, in the order in which it named them
   * @param kept the columns that go on, before the operator's own
   * @param others its further tables, such as weights
   * @param describe takes the details that the plan shows from now on
   */
  public record Input(
      SparkSession session,
      JavaRDD<InternalRow> rows,
      StructType schema,
      int[] read,
      int[] kept,
      List<Table> others,
      NodeMetrics metrics,
      Consumer<String> describe) {}

  /** For a gang that gives chunks of {@link RowChunks} with those columns. */
  public static PlanOperator ofChunks(
      String name, String details, StructType schema, Function<Input, JavaRDD<byte[]>> run) {
    return new PlanOperator(
        name, details, input -> RowChunks.unpack(run.apply(input), schema.size()));
  }
}
