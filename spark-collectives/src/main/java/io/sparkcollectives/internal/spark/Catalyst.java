package io.sparkcollectives.internal.spark;

import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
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
import org.apache.spark.sql.catalyst.expressions.BoundReference;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.catalyst.expressions.XXH64;
import org.apache.spark.sql.catalyst.plans.QueryPlan;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.DataTypes;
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

  @SuppressWarnings("unchecked")
  public static <T extends TreeNode<T>> List<T> children(TreeNode<T> node) {
    return (List<T>) (List<?>) Reflective.CHILDREN.list(node, TreeNode.class);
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

  /** Gives those columns. It reuses its row. */
  public static Function<InternalRow, UnsafeRow> select(StructType schema, int[] columns) {
    return projection(references(schema, columns));
  }

  /** Gives those columns, and after them a field for an array, left empty. It reuses its row. */
  public static Function<InternalRow, UnsafeRow> withRoomForArray(
      StructType schema, int[] columns) {
    List<Expression> fields = references(schema, columns);
    fields.add(new Literal(0L, DataTypes.LongType));
    return projection(fields);
  }

  private static List<Expression> references(StructType schema, int[] columns) {
    List<Expression> fields = new ArrayList<>();
    for (int column : columns) {
      fields.add(new BoundReference(column, schema.fields()[column].dataType(), true));
    }
    return fields;
  }

  private static Function<InternalRow, UnsafeRow> projection(List<Expression> fields) {
    UnsafeProjection projection =
        org.apache.spark.sql.catalyst.expressions.UnsafeProjection$.MODULE$.createObject(
            Seqs.of(fields));
    return row -> projection.apply(row);
  }

  /** The bytes before an array's elements: its length, and a bit for each that may be null. */
  public static int arrayHeader(int length) {
    return Long.BYTES * (1 + (length + 63) / 64);
  }

  public static boolean hasNull(UnsafeArrayData array) {
    long bits = 0;
    for (int at = Long.BYTES; at < arrayHeader(array.numElements()); at += Long.BYTES) {
      bits |= Platform.getLong(array.getBaseObject(), array.getBaseOffset() + at);
    }
    return bits != 0;
  }

  /**
   * The target is a float[] or a double[], as the elements are, and has room from {@code at} on.
   */
  public static void copyElements(UnsafeArrayData array, Object target, int at) {
    int length = array.numElements();
    Objects.checkFromIndexSize(at, length, java.lang.reflect.Array.getLength(target));
    boolean floats = target instanceof float[];
    long bytes = floats ? Float.BYTES : Double.BYTES;
    Platform.copyMemory(
        array.getBaseObject(),
        array.getBaseOffset() + arrayHeader(length),
        target,
        (floats ? Platform.FLOAT_ARRAY_OFFSET : Platform.DOUBLE_ARRAY_OFFSET) + at * bytes,
        length * bytes);
  }

  public static void copyRow(UnsafeRow row, byte[] target, int at) {
    Objects.checkFromIndexSize(at, row.getSizeInBytes(), target.length);
    row.writeToMemory(target, (long) Platform.BYTE_ARRAY_OFFSET + at);
  }

  /** A view of the row that lies there. */
  public static UnsafeRow rowAt(byte[] bytes, int start, int length, int fields) {
    UnsafeRow row = new UnsafeRow(fields);
    row.pointTo(bytes, (long) Platform.BYTE_ARRAY_OFFSET + start, length);
    return row;
  }

  /** A projection with those columns. */
  public static LogicalPlan project(List<Expression> columns, LogicalPlan rows) {
    return (LogicalPlan)
        Reflective.PROJECT.call(
            org.apache.spark.sql.catalyst.plans.logical.Project$.MODULE$, Seqs.of(columns), rows);
  }

  /** The value as a new column. */
  public static Expression alias(Expression value, String name) {
    return alias(value, name, List.of());
  }

  /** A new column with the same values, name and table alias. */
  public static Expression renewed(Attribute column) {
    return alias(column, column.name(), Reflective.QUALIFIER.list(column, String.class));
  }

  private static Expression alias(Expression value, String name, List<String> qualifier) {
    return (Expression)
        Reflective.ALIAS.call(
            org.apache.spark.sql.catalyst.expressions.Alias$.MODULE$,
            value,
            name,
            org.apache.spark.sql.catalyst.expressions.NamedExpression$.MODULE$.newExprId(),
            Seqs.of(qualifier),
            Option.empty(),
            Seqs.of(List.of()));
  }

  public static long hash(byte[] bytes) {
    return hash(bytes, bytes.length, 0);
  }

  public static long hash(byte[] bytes, int length, long seed) {
    Objects.checkFromIndexSize(0, length, bytes.length);
    return XXH64.hashUnsafeBytes(bytes, Platform.BYTE_ARRAY_OFFSET, length, seed);
  }
}
