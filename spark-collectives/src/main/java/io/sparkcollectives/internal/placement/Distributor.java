package io.sparkcollectives.internal.placement;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;
import static java.util.Objects.requireNonNull;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.Serializable;
import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.StorageLevel;
import scala.Tuple2;

/**
 * Deals the items of each partition to the ranks, in equal shares that a rerun repeats.
 *
 * @param byPosition whether the input has a fixed order. If not, an item's content decides.
 */
record Distributor<T>(ItemFormat<T> format, int ranks, boolean byPosition) implements Serializable {
  /** What one task's unfinished chunks hold together. */
  private static final int BUFFERED_BYTES = 8 << 20;

  /** Chunks, each with its rank. */
  Iterator<Tuple2<Integer, byte[]>> deal(int partition, Iterator<T> items) {
    ChunkBuffers buffers = new ChunkBuffers(partition);

    Iterator<Iterator<Tuple2<Integer, byte[]>>> full =
        byPosition ? inTurn(items, buffers) : byContent(items, format.digester(), buffers);
    return concat(
        concat(transform(full, chunks -> chunks)),
        concat(transform(singletonIterator(buffers), ChunkBuffers::finish)));
  }

  private Iterator<Iterator<Tuple2<Integer, byte[]>>> inTurn(
      Iterator<T> items, ChunkBuffers buffers) {
    long[] position = {0};
    return transform(items, item -> buffers.give(item, (int) (position[0]++ % ranks)));
  }

  private Iterator<Iterator<Tuple2<Integer, byte[]>>> byContent(
      Iterator<T> items, Function<T, Digest> digester, ChunkBuffers buffers) {
    HashSplitter shares = new HashSplitter(ranks);
    // Of classes that Kryo takes unregistered.
    Iterator<Tuple2<long[], T>> counted =
        transform(
            items,
            item -> {
              Digest digest = digester.apply(item);
              shares.count(digest);
              return new Tuple2<>(
                  new long[] {digest.key(), digest.content(), digest.bytes()}, item);
            });
    Spool<Tuple2<long[], T>> spool =
        new Spool<>(TaskContext.get(), counted, each -> each._1()[2], StorageLevel.DISK_ONLY());
    shares.settle();
    return transform(
        spool.iterator(),
        each ->
            buffers.give(each._2(), shares.shareOf(shares.decisive(each._1()[0], each._1()[1]))));
  }

  /** One task's unfinished chunks. */
  private final class ChunkBuffers {
    private final int partition;
    private final int chunkBytes = Math.max(4 << 10, Math.min(256 << 10, BUFFERED_BYTES / ranks));
    private final Function<OutputStream, ItemFormat.Writer<T>> writers = format.writers();
    private final Map<Integer, Chunk<T>> open = new HashMap<>();

    ChunkBuffers(int partition) {
      this.partition = partition;
    }

    /** Gives the rank's chunk, if that is full now. */
    Iterator<Tuple2<Integer, byte[]>> give(T item, int share) {
      // Each partition starts at another rank, so that the odd items do not all go to the first.
      int rank = (share + partition % ranks) % ranks;

      Chunk<T> chunk = open.computeIfAbsent(rank, unused -> newChunk());
      try {
        chunk.writer().write(item);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
      return chunk.bytes().size() < chunkBytes
          ? Collections.emptyIterator()
          : singletonIterator(close(rank));
    }

    private Chunk<T> newChunk() {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      return new Chunk<>(bytes, writers.apply(bytes));
    }

    private Tuple2<Integer, byte[]> close(int rank) {
      Chunk<T> chunk = requireNonNull(open.remove(rank));
      chunk.writer().finish();
      return new Tuple2<>(rank, chunk.bytes().toByteArray());
    }

    Iterator<Tuple2<Integer, byte[]>> finish() {

      return transform(List.copyOf(open.keySet()).iterator(), this::close);
    }
  }

  private record Chunk<T>(ByteArrayOutputStream bytes, ItemFormat.Writer<T> writer) {}
}
