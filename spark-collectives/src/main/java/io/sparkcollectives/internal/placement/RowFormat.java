package io.sparkcollectives.internal.placement;

import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Fingerprint;
import java.io.OutputStream;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.ByteType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.types.ShortType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.TimestampType;

/**
 * The format of a DataFrame's rows. An item is a {@link RowChunks} chunk with one row, and such
 * chunks can be joined end to end.
 */
record RowFormat(StructType schema) implements ItemFormat<byte[]> {
  private static final int OBJECT_BYTES = 64;

  @Override
  public Function<byte[], Hashes> hasher() {
    DataType[] types =
        Stream.of(schema.fields()).map(StructField::dataType).toArray(DataType[]::new);
    int[] exact = IntStream.range(0, types.length).filter(i -> isExact(types[i])).toArray();
    return chunk -> {
      UnsafeRow row = RowChunks.only(chunk, types.length);
      long key = 0;
      for (int i : exact) {
        key = Fingerprint.mix(key, row.isNullAt(i) ? -1 : hash(row, i, types[i]));
      }
      return new Hashes(key, UnsafeRows.hash(chunk), OBJECT_BYTES + (long) chunk.length);
    };
  }

  private static boolean isExact(DataType type) {
    return type instanceof ByteType
        || type instanceof ShortType
        || type instanceof IntegerType
        || type instanceof LongType
        || type instanceof StringType
        || type instanceof DateType
        || type instanceof TimestampType
        || type instanceof BooleanType;
  }

  private static long hash(UnsafeRow row, int ordinal, DataType type) {
    return type instanceof StringType
        ? UnsafeRows.hash(row.getBinary(ordinal))
        : row.get(ordinal, type).hashCode();
  }

  @Override
  public ItemFormat.ItemWriter<byte[]> writer(OutputStream chunk) {
    return chunk::write;
  }
}
