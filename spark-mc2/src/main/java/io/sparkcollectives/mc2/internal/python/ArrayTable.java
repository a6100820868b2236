package io.sparkcollectives.mc2.internal.python;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.Span;
import io.sparkcollectives.spi.spark.Frames;
import io.sparkcollectives.spi.spark.RowChunks;
import io.sparkcollectives.spi.spark.VectorColumn;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.broadcast.Broadcast;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** Collects NumPy arrays, block by block, into a DataFrame of weights or of biases. */
public final class ArrayTable {
  private final SparkSession spark;
  private final JavaSparkContext context;
  private final ElementType type;
  private final boolean matrices;
  private final StructType schema;

  /** Broadcasts, because blocks inside tasks would be sent with each and limited in size. */
  private final List<Broadcast<byte[][]>> blocks = new ArrayList<>();

  ArrayTable(SparkSession spark, ElementType type, boolean matrices) {
    this.spark = spark;
    this.context = new JavaSparkContext(spark.sparkContext());
    this.type = type;
    this.matrices = matrices;
    StructType keyed = new StructType().add("group", DataTypes.StringType, false);
    this.schema =
        (matrices ? keyed.add("row", DataTypes.IntegerType, false) : keyed)
            .add("values", VectorColumn.sqlType(type), false);
  }

  /** Rows of one group, little-endian. A bias is one row. */
  public void add(String group, int firstRow, int rows, byte[] bytes) {
    Span values = Span.view(type, ByteBuffer.wrap(bytes));
    int width = values.count() / rows;
    Object key = org.apache.spark.unsafe.types.UTF8String.fromString(group);
    Iterator<InternalRow> each =
        Iterators.map(
            IntStream.range(0, rows).iterator(),
            i -> {
              Object row = VectorColumn.write(values.slice(i * width, width));
              return new GenericInternalRow(
                  matrices ? new Object[] {key, firstRow + i, row} : new Object[] {key, row});
            });
    List<byte[]> chunks = new ArrayList<>();
    RowChunks.pack(each, schema).forEachRemaining(chunks::add);
    blocks.add(context.broadcast(chunks.toArray(byte[][]::new)));
  }

  public Dataset<Row> frame() {
    List<Broadcast<byte[][]>> all = new ArrayList<>(blocks);
    int partitions = Math.max(1, Math.min(all.size(), context.defaultParallelism()));
    JavaRDD<Integer> numbers =
        context.parallelize(
            new ArrayList<>(IntStream.range(0, all.size()).boxed().toList()), partitions);
    return Frames.write(
        spark, numbers.flatMap(i -> Arrays.asList(all.get(i).value()).iterator()), schema);
  }
}
