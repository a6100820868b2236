package io.sparkcollectives.internal.spark.plan;

import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;

/** What a plan node runs. */
public interface NodeBody {
  /** Rows, and how their columns are laid out. */
  record Table(RDD<InternalRow> rows, StructType schema) {}

  /**
   * One query's input.
   *
   * @param read where the node's inputs stand in the rows
   * @param kept which of the rows' columns start each output row
   * @param others the node's further tables, such as weights
   * @param metrics by label; they can be sent to executors
   * @param describe takes what the plan shows from now on
   */
  record Query(
      SparkSession session,
      Table table,
      int[] read,
      int[] kept,
      List<Table> others,
      Map<String, LongConsumer> metrics,
      Consumer<String> describe) {}

  /** How the SQL tab prints a metric. */
  enum Unit {
    COUNT,
    BYTES,
    NANOSECONDS
  }

  String name();

  String describe();

  /** What its result depends on besides its arguments and tables, such as the content of files. */
  Object version();

  Map<String, Unit> metrics();

  /** Gives the output rows, lazily. */
  RDD<InternalRow> run(Query query);
}
