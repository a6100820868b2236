package io.sparkcollectives.internal.rows;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.gang.Body;
import io.sparkcollectives.internal.placement.Placement;
import io.sparkcollectives.internal.spark.Lineage;
import io.sparkcollectives.internal.spark.Scala;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Iterators;
import java.util.Arrays;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.AnalysisException;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.encoders.ExpressionEncoder;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;

/** DataFrames as Catalyst's own rows and back, so that the elements of vectors are never boxed. */
public final class Frames {
  private Frames() {}

  /** Spark reuses the row objects. */
  public static JavaRDD<InternalRow> read(Dataset<?> data) {
    return data.queryExecution().toRdd().toJavaRDD();
  }

  /** From the chunks of {@link RowChunks}. */
  @SuppressWarnings("unchecked")
  public static Dataset<Row> write(
      SparkSession session, JavaRDD<byte[]> chunks, StructType schema) {
    int fields = schema.size();
    RDD<InternalRow> rows = chunks.mapPartitions(each -> RowChunks.unpack(each, fields)).rdd();
    Class<?>[] types = {RDD.class, StructType.class, boolean.class};
    return (Dataset<Row>)
        Scala.call(session, "internalCreateDataFrame", types, rows, schema, false);
  }

  /** One partition of objects for each rank. They are shuffled as rows, so need no serializer. */
  public static <T> RDD<T> place(Dataset<T> data, Placement placement) {
    if (placement.fits(data.rdd())) {
      return data.rdd();
    }
    JavaRDD<byte[]> placed = dealRows(read(data), data.schema(), placement).toJavaRDD();
    return write(data.sparkSession(), placed, data.schema()).as(data.encoder()).rdd();
  }

  /** Chunks with as many rows for each rank. */
  private static RDD<byte[]> dealRows(
      JavaRDD<InternalRow> rows, StructType schema, Placement placement) {
    return placement.evenly(
        rows.mapPartitions(each -> RowChunks.pack(each, schema, 0)).rdd(), new RowFormat(schema));
  }

  /** The same but faster, where a few more rows on one rank do no harm. */
  public static RDD<byte[]> dealRoughly(
      JavaRDD<InternalRow> rows, StructType schema, Placement placement) {
    RDD<byte[]> chunks = rows.mapPartitions(each -> RowChunks.pack(each, schema)).rdd();
    if (placement.fits(chunks)) {
      return chunks;
    }
    // What a chunk holds depends on the order of the rows.
    return Lineage.hasFixedOrder(chunks)
        ? placement.inTurn(chunks)
        : dealRows(rows, schema, placement);
  }

  /** Makes a body give chunks of rows in place of objects. */
  public static <T, R> Body<T, byte[]> encoding(Body<T, R> body, Encoder<R> encoder) {
    ExpressionEncoder<R> expressions =
        org.apache.spark.sql.catalyst.encoders.package$.MODULE$.encoderFor(encoder);
    ExpressionEncoder.Serializer<R> serializer = expressions.createSerializer();
    StructType schema = encoder.schema();
    return (comm, items) ->
        RowChunks.pack(Iterators.map(body.run(comm, items), serializer::apply), schema);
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
        throw new IllegalArgumentException(
            argument
                + " is '"
                + name
                + "'; expected exactly one of the columns "
                + Arrays.toString(data.columns())
                + ". "
                + e.getMessage(),
            e);
      }
      throw e;
    }
  }

  public static DataType typeOf(Dataset<?> data, Column column) {
    return data.select(column).schema().fields()[0].dataType();
  }
}
