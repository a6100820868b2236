package io.sparkcollectives.internal.placement;

import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.plan.KeyedRows;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.spark.Frames;
import io.sparkcollectives.spi.spark.GangFunction;
import io.sparkcollectives.spi.spark.RowChunks;
import java.util.List;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.functions;
import org.apache.spark.sql.types.StructType;

/** Brings the rows of a Dataset to the ranks, and their objects back to rows. */
public final class RowPlacement {
  private RowPlacement() {}

  /** One partition of objects for each rank. They are shuffled as rows, so need no serializer. */
  public static <T> RDD<T> objects(
      Dataset<T> model, JavaRDD<InternalRow> rows, Placement placement) {
    return objects(model, rows(rows, model.schema(), KeyedRows.isKeyed(model), placement));
  }

  /** Rows like the model's, as its objects. Its own rdd() would be a second query. */
  public static <T> RDD<T> objects(Dataset<T> model, JavaRDD<InternalRow> rows) {
    return Catalyst.frame(model.sparkSession(), rows.rdd(), model.schema())
        .as(model.encoder())
        .rdd();
  }

  /** The rows for a user's function: whole partitions, or else equally many for each rank. */
  public static JavaRDD<InternalRow> rows(
      JavaRDD<InternalRow> rows, StructType schema, boolean wholePartitions, Placement placement) {
    return placement
        .inPlace(rows.rdd(), wholePartitions)
        .map(RDD::toJavaRDD)
        .orElseGet(
            () -> {
              RDD<byte[]> single =
                  rows.mapPartitions(each -> RowChunks.pack(each, schema, 0)).rdd();
              RDD<byte[]> chunks =
                  placement.shuffled(single, new RowFormat(schema), wholePartitions);
              return RowChunks.unpack(chunks.toJavaRDD(), schema.size());
            });
  }

  /**
   * The same rows in partitions by key. A key's rows lie next to each other, in the input's order.
   *
   * @param ranks 0 if a query chooses them, from the session's number of shuffle partitions
   */
  public static Dataset<Row> byKey(Dataset<?> data, List<String> columns, int ranks) {

    Column[] keys =
        columns.stream().map(name -> Frames.column(data, name, "by")).toArray(Column[]::new);
    String position = "position_" + UUID.randomUUID().toString().substring(0, 8);
    // With a number of partitions, adaptive execution cannot merge a small input into one.
    int partitions =
        ranks > 0
            ? ranks
            : Integer.parseInt(data.sparkSession().conf().get("spark.sql.shuffle.partitions"));
    return data.withColumn(position, functions.monotonically_increasing_id())
        .repartition(partitions, keys)
        .sortWithinPartitions(
            Stream.concat(Stream.of(keys), Stream.of(functions.col(position)))
                .toArray(Column[]::new))
        .drop(position);
  }

  /**
   * A run of the rows for each rank.
   *
   * @param inPlace whether ranks should compute their partitions themselves, where they can
   */
  public static RDD<InternalRow> inOrder(
      JavaRDD<InternalRow> rows, StructType schema, Placement placement, boolean inPlace) {
    int partitions = rows.getNumPartitions();
    if (placement.fits(rows.rdd())) {
      return rows.rdd();
    } else if (inPlace && placement.canJoin(rows.rdd())) {
      return placement.runs(rows.rdd());
    }
    RDD<byte[]> chunks;
    if (partitions >= placement.ranks() || partitions == 0) {
      chunks = placement.inOrder(rows.mapPartitions(each -> RowChunks.pack(each, schema)).rdd());
    } else {
      Cuts cuts = placement.cuts(rows.rdd());
      chunks =
          placement.addressed(
              rows.mapPartitionsWithIndex((i, each) -> cuts.cut(i, each, schema), false));
    }
    return RowChunks.unpack(chunks.toJavaRDD(), schema.size()).rdd();
  }

  /** Makes a function give chunks of rows in place of objects. */
  public static <T, R> GangFunction<T, byte[]> encoding(
      GangFunction<T, R> function, Encoder<R> encoder) {
    Function<R, InternalRow> toRow = Catalyst.serializer(encoder);
    StructType schema = encoder.schema();
    return (comm, items) -> RowChunks.pack(Iterators.map(function.run(comm, items), toRow), schema);
  }
}
