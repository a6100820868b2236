package io.sparkcollectives.internal.placement;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.spi.BlockLayout;
import java.io.Serializable;
import java.util.Iterator;
import java.util.function.IntSupplier;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.StorageLevel;
import scala.Tuple2;

/**
 * Splits the partitions of an input that has fewer of them than the gang has ranks. Each rank gets
 * a contiguous range of the rows.
 *
 * @param aligned whether each rank must get rows of only one partition
 */
record PartitionSplitter(int partitions, int ranks, boolean aligned) implements Serializable {
  /** In an aligned split, the first rank with rows of that partition. */
  int firstRank(int partition) {
    return BlockLayout.evenStart(ranks, partitions, partition);
  }

  private int rankOf(int partition, long row, long rows) {
    return (int)
        (aligned
            ? firstRank(partition) + row * (firstRank(partition + 1) - firstRank(partition)) / rows
            : (partition * rows + row) * ranks / (partitions * rows));
  }

  /** Gives one partition's rows as chunks, keyed by rank. It buffers the rows to count them. */
  Iterator<Tuple2<Integer, byte[]>> split(
      int partition, Iterator<InternalRow> rows, StructType schema) {
    long[] total = {0};
    Iterator<InternalRow> counted =
        transform(
            rows,
            row -> {
              total[0]++;
              return row;
            });
    SpillableBuffer<byte[]> buffer =
        new SpillableBuffer<>(
            TaskContext.get(),
            RowChunks.pack(counted, schema),
            chunk -> chunk.length,
            StorageLevel.MEMORY_AND_DISK());
    Iterator<InternalRow> buffered = RowChunks.unpack(buffer.iterator(), schema.size());
    long[] next = {0};
    IntSupplier nextRank = () -> next[0] < total[0] ? rankOf(partition, next[0], total[0]) : -1;
    Generator<Iterator<Tuple2<Integer, byte[]>>> chunksOfNextRank =
        () -> {
          int rank = nextRank.getAsInt();
          Generator<InternalRow> range =
              () -> {
                if (nextRank.getAsInt() != rank) {
                  return null;
                }
                next[0]++;
                return buffered.next();
              };
          return rank < 0
              ? null
              : transform(
                  RowChunks.pack(Generator.iterator(range), schema),
                  chunk -> new Tuple2<>(rank, chunk));
        };
    return concat(Generator.iterator(chunksOfNextRank));
  }
}
