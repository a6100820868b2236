package io.sparkcollectives.internal.reduce;

import static io.sparkcollectives.spi.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.Span;
import io.sparkcollectives.spi.Tensors;
import io.sparkcollectives.spi.spark.RowChunks;
import io.sparkcollectives.spi.spark.VectorColumn;
import java.util.Iterator;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** The rows (rank, value), or (rank, offset, value) if {@code scattered}. */
record ResultRows(ElementType type, boolean scattered) implements Reduction.Output {
  /** Spark's rows hold under 2 GiB. */
  private static final long MAX_BYTES = 2_000_000_000;

  /** Spark's array, its row in a buffer of twice the size, and our chunk. */
  private static final int COPIES = 4;

  StructType schema() {
    StructType ranked = new StructType().add("rank", DataTypes.IntegerType, false);
    return (scattered ? ranked.add("offset", DataTypes.IntegerType, false) : ranked)
        .add("value", VectorColumn.sqlType(type), false);
  }

  @Override
  public long admit(int length, int sliceLength) {
    require(
        (long) sliceLength * type.bytes() <= MAX_BYTES,
        "The result has %d %s values; a row holds up to %d bytes. Use reduceScatter, with more ranks if need be.",
        sliceLength,
        type,
        MAX_BYTES);
    return COPIES * (long) sliceLength * type.bytes();
  }

  @Override
  public Iterator<byte[]> write(int rank, Reduction.Slice slice) {
    Span values = Tensors.span(slice.values());
    Object value = VectorColumn.write(values.type() == type ? values : values.copyAs(type));
    Object[] fields =
        scattered ? new Object[] {rank, slice.offset(), value} : new Object[] {rank, value};
    return RowChunks.pack(Iterators.of(new GenericInternalRow(fields)), schema());
  }
}
