package io.sparkcollectives.ml.internal.als;

import com.google.common.collect.Iterators;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Iterator;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Writes factors as bytes, and reads them. A chunk has its side, and then some ids, each with its
 * factor.
 */
final class FactorChunks {
  private static final int VALUES_PER_CHUNK = 1 << 18;

  private FactorChunks() {}

  /** The chunks of a rank's ids in ascending order, which is the same in every attempt. */
  static Iterator<byte[]> write(RatingSide factors, int side, int rank) {
    int[] ids = IntStream.range(0, factors.ids.size()).map(factors.ids::id).sorted().toArray();
    int perChunk = Math.max(1, VALUES_PER_CHUNK / (1 + rank));
    return Iterators.transform(
        IntStream.iterate(0, first -> first < ids.length, first -> first + perChunk).iterator(),
        first -> {
          int count = Math.min(perChunk, ids.length - first);
          byte[] written = new byte[Integer.BYTES * (1 + count * (1 + rank))];
          ByteBuffer chunk = bytes(written).putInt(0, side);
          FloatBuffer floats = chunk.asFloatBuffer();
          for (int i = 0, at = 1; i < count; i++, at += 1 + rank) {
            chunk.putInt(Integer.BYTES * at, ids[first + i]);
            floats.put(at + 1, factors.factors, factors.ids.numberOf(ids[first + i]) * rank, rank);
          }
          return written;
        });
  }

  private static ByteBuffer bytes(byte[] chunk) {
    return ByteBuffer.wrap(chunk).order(ByteOrder.LITTLE_ENDIAN);
  }

  static int side(byte[] chunk) {
    return bytes(chunk).getInt();
  }

  /** Applies a function to each id of a chunk and its factor. */
  static <T> Stream<T> read(byte[] chunk, int rank, BiFunction<Integer, float[], T> reader) {
    ByteBuffer ints = bytes(chunk);
    FloatBuffer floats = ints.asFloatBuffer();
    return IntStream.iterate(1, at -> at < floats.limit(), at -> at + 1 + rank)
        .mapToObj(
            at -> {
              float[] factor = new float[rank];
              floats.get(at + 1, factor);
              return reader.apply(ints.getInt(Integer.BYTES * at), factor);
            });
  }
}
