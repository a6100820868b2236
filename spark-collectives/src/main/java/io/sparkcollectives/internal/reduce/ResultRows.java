package io.sparkcollectives.internal.reduce;

import static com.google.common.collect.Iterators.singletonIterator;
import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.internal.rows.VectorColumn;
import java.util.Iterator;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

/** Writes a collective's result as rows (rank, value), or (rank, offset, value) if scattered. */
record ResultRows(ElementType type, boolean scattered)
    implements Reduction.SliceWriter<InternalRow> {
  /** Spark's rows hold under 2 GiB. */
  private static final long MAX_BYTES = 2_000_000_000;

  /** Writing holds Spark's array, its row in a buffer of twice the size, and our chunk. */
  private static final int COPIES = 4;

  StructType schema() {
    StructType ranked = new StructType().add("rank", DataTypes.IntegerType, false);
    return (scattered ? ranked.add("offset", DataTypes.IntegerType, false) : ranked)
        .add("value", VectorColumn.sqlType(type), false);
  }

  @Override
  public long checkSize(int length, int sliceLength) {
    require(
        (long) sliceLength * type.bytes() <= MAX_BYTES,
        "The result has %d %s values; a row holds up to %d bytes. Use reduceScatter, with more ranks if need be.",
        sliceLength,
        type,
        MAX_BYTES);
    return COPIES * (long) sliceLength * type.bytes();
  }

  @Override
  public Iterator<InternalRow> write(int rank, Reduction.Slice slice) {
    Span values = Span.of(slice.values());
    Object value = VectorColumn.write(values.type() == type ? values : values.copyAs(type));
    Object[] fields =
        scattered ? new Object[] {rank, slice.offset(), value} : new Object[] {rank, value};
    return singletonIterator(new GenericInternalRow(fields));
  }
}
