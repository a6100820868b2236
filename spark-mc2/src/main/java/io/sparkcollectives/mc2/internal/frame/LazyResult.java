package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.spark.Gang;
import io.sparkcollectives.spi.spark.GangFunction;
import io.sparkcollectives.spi.spark.RowChunks;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SQLContext;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.sources.BaseRelation;
import org.apache.spark.sql.sources.PrunedScan;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;

/**
 * An operator's rows, as a source that Spark tells which columns a query reads. Only those pass
 * through the shuffle that ends the gang; the input vector would otherwise double it.
 */
final class LazyResult<T> extends BaseRelation implements PrunedScan {
  private final SparkSession session;
  private final Gang gang;
  private final RDD<T> placed;
  private final GangFunction<T, InternalRow> body;

  /** The columns are named by their positions, because the input's names may repeat. */
  private final StructType schema;

  /** So that later actions that read the same columns find the gang's output. */
  private final Map<List<String>, RDD<InternalRow>> scans = new ConcurrentHashMap<>();

  private LazyResult(
      SparkSession session,
      Gang gang,
      RDD<T> placed,
      GangFunction<T, InternalRow> body,
      StructField[] fields) {
    this.session = session;
    this.gang = gang;
    this.placed = placed;
    this.body = body;
    this.schema =
        new StructType(
            IntStream.range(0, fields.length)
                .mapToObj(
                    i ->
                        new StructField(
                            "c" + i,
                            fields[i].dataType(),
                            fields[i].nullable(),
                            fields[i].metadata()))
                .toArray(StructField[]::new));
  }

  static <T> Dataset<Row> of(
      SparkSession session,
      Gang gang,
      RDD<T> placed,
      GangFunction<T, InternalRow> body,
      StructType schema) {
    return session
        .baseRelationToDataFrame(new LazyResult<>(session, gang, placed, body, schema.fields()))
        .toDF(schema.fieldNames());
  }

  @Override
  public SQLContext sqlContext() {
    return session.sqlContext();
  }

  @Override
  public StructType schema() {
    return schema;
  }

  /** The rows are Catalyst's own. */
  @Override
  public boolean needConversion() {
    return false;
  }

  @Override
  @SuppressWarnings("unchecked")
  public RDD<Row> buildScan(String[] columns) {
    return (RDD<Row>) (RDD<?>) scans.computeIfAbsent(List.of(columns), this::launch);
  }

  private RDD<InternalRow> launch(List<String> columns) {
    int[] ordinals = columns.stream().mapToInt(schema::fieldIndex).toArray();
    StructType wanted =
        new StructType(
            IntStream.of(ordinals).mapToObj(i -> schema.fields()[i]).toArray(StructField[]::new));
    return gang.launch(placed, packing(body, ordinals, wanted))
        .mapPartitions(chunks -> RowChunks.unpack(chunks, ordinals.length))
        .rdd();
  }

  private static <T> GangFunction<T, byte[]> packing(
      GangFunction<T, InternalRow> body, int[] ordinals, StructType wanted) {
    return (comm, items) ->
        RowChunks.pack(
            Iterators.map(
                body.run(comm, items),
                row -> {
                  Object[] values = new Object[ordinals.length];
                  Arrays.setAll(values, i -> row.get(ordinals[i], wanted.fields()[i].dataType()));
                  return new GenericInternalRow(values);
                }),
            wanted);
  }

  @Override
  public String toString() {
    return gang.toString();
  }
}
