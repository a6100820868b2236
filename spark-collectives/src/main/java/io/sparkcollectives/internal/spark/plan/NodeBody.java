package io.sparkcollectives.internal.spark.plan;

import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** What a plan node runs. Two nodes are the same only if they have the same one. */
public interface NodeBody {
  String describe();

  /**
   * Gives the output rows, lazily.
   *
   * @param read where the node's inputs stand in the rows
   * @param kept which of the rows' columns start each output row
   * @param fields of an output row
   */
  RDD<InternalRow> run(
      SparkSession session,
      RDD<InternalRow> rows,
      StructType schema,
      int[] read,
      int[] kept,
      int fields);
}
