package io.sparkcollectives.internal.spark;

import java.io.Serializable;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.encoders.ExpressionEncoder;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.sql.catalyst.plans.QueryPlan;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.Platform;
import scala.Option;

/** What we ask of Spark SQL's private API. */
public final class Catalyst {
  private Catalyst() {}

  public static RDD<InternalRow> rows(Dataset<?> data) {
    SparkProbe.check();
    return data.queryExecution().toRdd();
  }

  @SuppressWarnings("unchecked")
  public static Dataset<Row> frame(SparkSession session, RDD<InternalRow> rows, StructType schema) {
    SparkProbe.check();
    return (Dataset<Row>) Reflective.CREATE_FRAME.call(session, rows, schema, false);
  }

  @SuppressWarnings("unchecked")
  public static Dataset<Row> frame(SparkSession session, LogicalPlan plan) {
    return (Dataset<Row>) Reflective.FRAME_OF_PLAN.call(null, session, plan);
  }

  public static List<Attribute> output(QueryPlan<?> plan) {
    return Reflective.PLAN_OUTPUT.list(plan, Attribute.class);
  }

  public static SparkSession sessionOf(SparkPlan plan) {
    return (SparkSession) Reflective.PLAN_SESSION.call(plan);
  }

  /**
   * Runs jobs on a Dataset's rows as one SQL query. The SQL tab then shows it, and the session's
   * settings reach the executors.
   */
  public static <R> R asQuery(Dataset<?> data, String name, Supplier<R> jobs) {
    SparkProbe.check();
    return org.apache.spark.sql.execution.SQLExecution.withNewExecutionId(
        data.queryExecution(), Option.apply(name), () -> jobs.get());
  }

  /** Equal for the same column, whatever it is called. */
  public static List<?> columnIds(Dataset<?> data) {
    SparkProbe.check();
    return output(data.queryExecution().analyzed()).stream().map(Attribute::exprId).toList();
  }

  /** It can be sent to executors, and reuses its row. */
  public static <T> Function<T, InternalRow> serializer(Encoder<T> encoder) {
    ExpressionEncoder.Serializer<T> serializer =
        org.apache
            .spark
            .sql
            .catalyst
            .encoders
            .package$
            .MODULE$
            .encoderFor(encoder)
            .createSerializer();
    return (Function<T, InternalRow> & Serializable) value -> serializer.apply(value);
  }

  /** It reuses its row. */
  public static Function<InternalRow, UnsafeRow> toUnsafe(StructType schema) {
    UnsafeProjection projection = UnsafeProjection.create(schema);
    return row -> projection.apply(row);
  }

  /** A view of the row that lies there. */
  public static UnsafeRow rowAt(byte[] bytes, int start, int length, int fields) {
    UnsafeRow row = new UnsafeRow(fields);
    row.pointTo(bytes, (long) Platform.BYTE_ARRAY_OFFSET + start, length);
    return row;
  }

  public static long hash(byte[] bytes) {
    return XXH64.hashUnsafeBytes(bytes, Platform.BYTE_ARRAY_OFFSET, bytes.length, 0);
  }
}
