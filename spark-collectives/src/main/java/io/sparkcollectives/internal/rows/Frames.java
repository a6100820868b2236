package io.sparkcollectives.internal.rows;

import static com.google.common.collect.Iterators.singletonIterator;
import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.SparkObjects;
import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.net.URI;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/** Resolves the columns of DataFrames, and converts them from and to Catalyst's internal rows. */
public final class Frames {
  private Frames() {}

  /** Gives a Dataset's rows. Spark reuses the row objects: copy a row to keep it. */
  public static JavaRDD<InternalRow> read(Dataset<?> data) {
    return Catalyst.rows(data).toJavaRDD();
  }

  /** Makes a DataFrame from the chunks of {@link RowChunks}. */
  public static Dataset<Row> write(
      SparkSession session, JavaRDD<byte[]> chunks, StructType schema) {
    return Catalyst.frame(session, RowChunks.unpack(chunks, schema.size()).rdd(), schema);
  }

  /** Makes a DataFrame of rows, whose objects may be reused. */
  public static Dataset<Row> of(
      SparkSession session, JavaRDD<InternalRow> rows, StructType schema) {
    return Catalyst.frame(session, rows.rdd(), schema);
  }

  /** Summarizes a partition. The summary travels in Java serialization, whatever Spark uses. */
  public interface Summarizer<S extends Serializable> extends Serializable {
    S apply(Iterator<InternalRow> rows);
  }

  /** Summarizes each partition, as a SQL query of that name. */
  public static <S extends Serializable> List<S> summarize(
      Dataset<?> data, String name, Summarizer<S> function) {
    return Catalyst.asQuery(data, name, () -> summarize(read(data), function));
  }

  /** Summarizes each partition, in a job of the query that these rows belong to. */
  public static <S extends Serializable> List<S> summarize(
      JavaRDD<InternalRow> rows, Summarizer<S> function) {
    return rows
        .mapPartitions(each -> singletonIterator(SparkObjects.write(function.apply(each))))
        .collect()
        .stream()
        .map(SparkObjects::<S>read)
        .toList();
  }

  /** Hadoop's configuration with the session's own settings, as Spark's readers have it. */
  public static Configuration hadoopConf(SparkSession session) {
    return Catalyst.hadoopConf(session);
  }

  /** Where Spark finds an entry of {@code --files}, which is a URI or a local path. */
  public static URI resolveFile(String entry) {
    return Catalyst.resolveUri(entry);
  }

  /** Whether the name, as Spark resolves it, stands for a column. */
  public static boolean has(Dataset<?> data, String name) {
    try {
      var unused = column(data, name, name);
      return true;
    } catch (IllegalArgumentException e) {
      return Stream.of(data.columns())
          .anyMatch(name::equalsIgnoreCase); // An ambiguous name counts.
    }
  }

  /** Where a column stands in the rows, or -1 if it is computed from them. */
  public static int ordinalOf(Dataset<?> data, Column column) {
    return Catalyst.columnIds(data).indexOf(Catalyst.columnIds(data.select(column)).get(0));
  }

  /** Resolves a name as Spark does: letter case, backticks and fields of structs. */
  public static Column column(Dataset<?> data, String name, String argument) {
    Checks.present(name, argument);
    try {
      Column column = data.col(name);
      require(
          data.select(column).schema().size() == 1,
          "%s is '%s', which names several columns; expected one.",
          argument,
          name);
      return column;
    } catch (Exception e) {
      if (e instanceof AnalysisException) {
        String expected = "exactly one of the columns " + Arrays.toString(data.columns());
        throw new IllegalArgumentException(
            "%s is '%s'; expected %s. %s".formatted(argument, name, expected, e.getMessage()), e);
      }
      throw e;
    }
  }

  public static DataType typeOf(Dataset<?> data, Column column) {
    return data.select(column).schema().fields()[0].dataType();
  }
}
