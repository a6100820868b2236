package io.sparkcollectives.internal.spark;

import java.io.Serializable;
import java.net.URI;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.encoders.ExpressionEncoder;
import org.apache.spark.sql.catalyst.encoders.package$;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.QueryPlan;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project$;
import org.apache.spark.sql.catalyst.trees.TreeNode;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.types.StructType;
import scala.Option;

/** Our calls of Spark SQL's private API, apart from the plan nodes. */
public final class Catalyst {
  private Catalyst() {}

  /** Gives a Dataset's internal rows, whose objects Spark reuses. */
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

  /** Gives the columns' expression ids, which stay the same when a column is selected again. */
  public static List<?> columnIds(Dataset<?> data) {
    SparkProbe.check();
    return output(data.queryExecution().analyzed()).stream().map(Attribute::exprId).toList();
  }

  /** Gives a serializable factory of converters. Each is for one thread, and reuses its row. */
  public static <T> Supplier<Function<T, InternalRow>> serializers(Encoder<T> encoder) {
    ExpressionEncoder<T> resolved = package$.MODULE$.encoderFor(encoder);
    return (Supplier<Function<T, InternalRow>> & Serializable)
        () -> {
          ExpressionEncoder.Serializer<T> serializer = resolved.createSerializer();
          // A lambda, because SparkProbe does not see method references.
          return value -> serializer.apply(value);
        };
  }

  public static Configuration hadoopConf(SparkSession session) {
    SparkProbe.check();
    return session.sessionState().newHadoopConf();
  }

  public static URI resolveUri(String path) {
    return org.apache.spark.util.Utils.resolveURI(path);
  }

  public static LogicalPlan project(List<Expression> columns, LogicalPlan rows) {
    return (LogicalPlan) Reflective.PROJECT.call(Project$.MODULE$, ScalaInterop.seq(columns), rows);
  }

  /** Names an expression as a new column. {@code qualifier} is its table alias, if any. */
  public static Expression alias(Expression value, String name, List<String> qualifier) {
    return (Expression)
        Reflective.ALIAS.call(
            org.apache.spark.sql.catalyst.expressions.Alias$.MODULE$,
            value,
            name,
            org.apache.spark.sql.catalyst.expressions.NamedExpression$.MODULE$.newExprId(),
            ScalaInterop.seq(qualifier),
            Option.empty(),
            ScalaInterop.seq(List.of()));
  }
}
