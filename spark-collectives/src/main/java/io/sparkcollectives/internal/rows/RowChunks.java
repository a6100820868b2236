package io.sparkcollectives.internal.rows;

import io.sparkcollectives.internal.util.Iterators;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.catalyst.expressions.UnsafeRow;
import org.apache.spark.sql.types.StructType;

/** Many rows in one byte array, so that a shuffle handles few and plain records. */
public final class RowChunks {
  private static final int CHUNK_BYTES = 256 * 1024;

  private RowChunks() {}

  public static Iterator<byte[]> pack(Iterator<InternalRow> rows, StructType schema) {
    return pack(rows, schema, CHUNK_BYTES);
  }

  /** A chunk ends with the row that takes it beyond {@code bytes}. */
  static Iterator<byte[]> pack(Iterator<InternalRow> rows, StructType schema, int bytes) {
    UnsafeProjection projection = UnsafeProjection.create(schema);
    return Iterators.from(
        () -> {
          List<byte[]> taken = new ArrayList<>();
          int size = 0;
          while (size <= bytes && rows.hasNext()) {
            InternalRow row = rows.next();
            byte[] encoded =
                (row instanceof UnsafeRow unsafe ? unsafe : projection.apply(row))
                    .copy()
                    .getBytes();
            taken.add(encoded);
            size = Math.addExact(size, Integer.BYTES + encoded.length);
          }
          ByteBuffer chunk = ByteBuffer.allocate(size);
          taken.forEach(encoded -> chunk.putInt(encoded.length).put(encoded));
          return taken.isEmpty() ? null : chunk.array();
        });
  }

  /** Each row is an object of its own, which may be kept. */
  public static Iterator<InternalRow> unpack(Iterator<byte[]> chunks, int fields) {
    return Iterators.flatMap(
        chunks,
        chunk -> {
          ByteBuffer rest = ByteBuffer.wrap(chunk);
          return Iterators.from(() -> rest.hasRemaining() ? take(rest, fields) : null);
        });
  }

  private static InternalRow take(ByteBuffer rest, int fields) {
    byte[] bytes = new byte[rest.getInt()];
    rest.get(bytes);
    UnsafeRow row = new UnsafeRow(fields);
    row.pointTo(bytes, bytes.length);
    return row;
  }
}
