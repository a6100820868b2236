package io.sparkcollectives.spi.spark;

import static io.sparkcollectives.spi.Checks.require;

import io.sparkcollectives.internal.spark.plan.NodeBody;
import io.sparkcollectives.internal.spark.plan.Plans;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * Puts an operator into a DataFrame's plan. That reads no rows, and each query sees the data and
 * the settings of its own time.
 */
public final class PlanNodes {
  private PlanNodes() {}

  /**
   * The input's rows in their order, with one more column. Spark filters, limits and prunes them
   * before the operator where it can, and leaves the operator out if its column is not read.
   *
   * @param read the positions of the columns that it needs
   * @param bytes what its column adds to a row
   */
  public static Dataset<Row> withColumn(
      Dataset<Row> rows,
      List<Integer> read,
      StructField column,
      long bytes,
      PlanOperator operator) {
    return Plans.withColumn(batch(rows, operator), read, column, bytes, adapted(operator));
  }

  /**
   * New rows, made from all of the input's.
   *
   * @param small whether the result is, as a rule, no larger than the input
   */
  public static Dataset<Row> table(
      Dataset<?> rows, StructType schema, boolean small, PlanOperator operator) {
    return Plans.table(batch(rows, operator), schema, small, adapted(operator));
  }

  private static <T> Dataset<T> batch(Dataset<T> rows, PlanOperator operator) {
    require(
        !rows.isStreaming(),
        "%s cannot run on a stream, because its ranks need all their rows; call it in foreachBatch.",
        operator.describe());
    return rows;
  }

  private static NodeBody adapted(PlanOperator operator) {
    return new NodeBody() {
      @Override
      public String describe() {
        return operator.describe();
      }

      @Override
      public RDD<InternalRow> run(
          SparkSession session,
          RDD<InternalRow> rows,
          StructType schema,
          int[] read,
          int[] kept,
          int fields) {
        return unpacked(
            operator.run(new PlanOperator.Input(session, rows.toJavaRDD(), schema, read, kept)),
            fields);
      }
    };
  }

  static RDD<InternalRow> unpacked(JavaRDD<byte[]> chunks, int fields) {
    return chunks.mapPartitions(each -> RowChunks.unpack(each, fields)).rdd();
  }
}
