package io.sparkcollectives.internal.placement;

import static com.google.common.collect.Iterators.transform;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.util.Generator;
import java.io.ByteArrayOutputStream;
import java.io.Serializable;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Function;
import java.util.function.ToIntFunction;
import org.apache.spark.TaskContext;
import org.apache.spark.storage.StorageLevel;
import scala.Tuple2;

/**
 * The map side of the shuffle that gives every rank equally many items of each partition. An item
 * goes to the same rank when its partition is computed again.
 *
 * @param byPosition whether the input has a fixed order, so that items can go round-robin. If not,
 *     a hash of each item's content decides.
 */
record ItemPartitioner<T>(ItemFormat<T> format, int ranks, boolean byPosition)
    implements Serializable {
  /** The bytes that one task's unfinished chunks hold together. */
  private static final int BUFFERED_BYTES = 8 << 20;

  private record Chunk<T>(ByteArrayOutputStream bytes, ItemFormat.ItemWriter<T> writer) {}

  /** Gives a partition's items as chunks, keyed by rank. */
  Iterator<Tuple2<Integer, byte[]>> deal(int partition, Iterator<T> items) {
    if (byPosition) {
      long[] position = {0};
      return chunks(partition, items, item -> item, item -> (int) (position[0]++ % ranks));
    }
    HashSplitter splitter = new HashSplitter(ranks);
    Function<T, ItemFormat.Hashes> hasher = format.hasher();
    // Tuples and arrays, because Kryo may require other classes to be registered.
    Iterator<Tuple2<long[], T>> hashed =
        transform(
            items,
            item -> {
              ItemFormat.Hashes hashes = hasher.apply(item);
              splitter.count(hashes.key(), hashes.content());
              return new Tuple2<>(
                  new long[] {hashes.key(), hashes.content(), hashes.bytes()}, item);
            });
    SpillableBuffer<Tuple2<long[], T>> buffer =
        new SpillableBuffer<>(
            TaskContext.get(), hashed, each -> each._1()[2], StorageLevel.DISK_ONLY());
    splitter.endCounting();
    return chunks(
        partition,
        buffer.iterator(),
        Tuple2::_2,
        each -> splitter.shareOf(each._1()[0], each._1()[1]));
  }

  /** Fills a chunk for each rank. Gives a chunk when it is full, and the rest at the end. */
  private <E> Iterator<Tuple2<Integer, byte[]>> chunks(
      int partition, Iterator<E> entries, Function<E, T> itemOf, ToIntFunction<E> shareOf) {
    int chunkBytes = Math.max(4 << 10, Math.min(256 << 10, BUFFERED_BYTES / ranks));
    Map<Integer, Chunk<T>> open = new LinkedHashMap<>();
    return Generator.iterator(
        () -> {
          while (entries.hasNext()) {
            E entry = entries.next();
            // Each partition starts at another rank, so that the remainders spread over all ranks.
            int rank = (shareOf.applyAsInt(entry) + partition % ranks) % ranks;
            Chunk<T> chunk = open.computeIfAbsent(rank, unused -> newChunk());
            chunk.writer().write(itemOf.apply(entry));
            if (chunk.bytes().size() >= chunkBytes) {
              return close(open, rank);
            }
          }
          return open.isEmpty() ? null : close(open, open.keySet().iterator().next());
        });
  }

  private Chunk<T> newChunk() {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    return new Chunk<>(bytes, format.writer(bytes));
  }

  private Tuple2<Integer, byte[]> close(Map<Integer, Chunk<T>> open, int rank) {
    Chunk<T> chunk = requireNonNull(open.remove(rank));
    chunk.writer().finish();
    return new Tuple2<>(rank, chunk.bytes().toByteArray());
  }
}
