package io.sparkcollectives.spi.spark;

import java.util.function.Function;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** What a node of a query plan does. It is run on the driver, once for each query that needs it. */
public interface PlanOperator {
  /**
   * The node's input in one query. Spark leaves out the columns that nothing reads.
   *
   * @param read where the operator's columns stand, in the order in which it named them
   * @param kept the columns that go on, before the operator's own
   */
  record Input(
      SparkSession session, JavaRDD<InternalRow> rows, StructType schema, int[] read, int[] kept) {}

  /** For explain and the SQL tab. */
  String describe();

  /** Gives chunks of {@link RowChunks}, lazily. */
  JavaRDD<byte[]> run(Input input);

  static PlanOperator of(String description, Function<Input, JavaRDD<byte[]>> run) {
    return new PlanOperator() {
      @Override
      public String describe() {
        return description;
      }

      @Override
      public JavaRDD<byte[]> run(Input input) {
        return run.apply(input);
      }
    };
  }
}
