package io.sparkcollectives.internal.rows;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.spark.UnsafeRows;
import io.sparkcollectives.internal.util.Framing;
import io.sparkcollectives.internal.util.Generator;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.Iterator;
import java.util.function.Function;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;

/**
 * Many rows in one byte array, so that a shuffle handles few and plain records. The rows are
 * records of {@link Framing}.
 */
public final class RowChunks {
  private static final int CHUNK_BYTES = 256 * 1024;

  private RowChunks() {}

  public static Iterator<byte[]> pack(Iterator<InternalRow> rows, StructType schema) {
    return pack(rows, schema, CHUNK_BYTES);
  }

  /** Packs as many rows into each chunk as fit in {@code bytes}, but at least one. */
  public static Iterator<byte[]> pack(Iterator<InternalRow> rows, StructType schema, int bytes) {
    Function<InternalRow, UnsafeRow> projection = UnsafeRows.toUnsafe(schema);
    return Generator.iterator(
        new Generator<>() {
          /** The row that has been read but not written. Reading the next one overwrites it. */
          private @Nullable UnsafeRow row;

          @Override
          public byte @Nullable [] next() {
            UnsafeRow first = peek();
            if (first == null) {
              return null;
            }
            ByteBuffer chunk =
                ByteBuffer.allocate(Math.max(bytes, (int) Framing.size(first.getSizeInBytes())));
            for (UnsafeRow next = first;
                next != null && Framing.size(next.getSizeInBytes()) <= chunk.remaining();
                next = peek()) {
              next.writeTo(Framing.add(chunk, next.getSizeInBytes()));
              row = null;
            }
            return chunk.remaining() < chunk.capacity() / 8
                ? chunk.array()
                : Arrays.copyOf(chunk.array(), chunk.position());
          }

          private @Nullable UnsafeRow peek() {
            if (row == null && rows.hasNext()) {
              InternalRow next = rows.next();
              row = next instanceof UnsafeRow unsafe ? unsafe : projection.apply(next);
            }
            return row;
          }
        });
  }

  public static JavaRDD<InternalRow> unpack(JavaRDD<byte[]> chunks, int fields) {
    return chunks.mapPartitions(each -> unpack(each, fields));
  }

  /** Gives the rows as views of their chunks. Each is a new object, which may be kept. */
  public static Iterator<InternalRow> unpack(Iterator<byte[]> chunks, int fields) {
    return concat(
        transform(
            chunks,
            chunk -> {
              ByteBuffer rest = ByteBuffer.wrap(chunk);
              return Generator.iterator(() -> take(rest, fields));
            }));
  }

  /** The row of a chunk that has just one. */
  public static UnsafeRow only(byte[] chunk, int fields) {
    return requireNonNull(take(ByteBuffer.wrap(chunk), fields));
  }

  private static @Nullable UnsafeRow take(ByteBuffer rest, int fields) {
    ByteBuffer row = Framing.next(rest);
    return row == null ? null : UnsafeRows.view(row, fields);
  }
}
