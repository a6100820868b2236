package io.sparkcollectives.internal.placement;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.spi.BlockLayout;
import java.io.Serializable;
import java.util.Iterator;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.StorageLevel;
import scala.Tuple2;

/**
 * Cuts few partitions into a run of rows for each of more ranks.
 *
 * @param apart whether no rank may have rows of two partitions
 */
record Cuts(int partitions, int ranks, boolean apart) implements Serializable {
  int firstRank(int partition) {
    return BlockLayout.evenStart(ranks, partitions, partition);
  }

  private int rankOf(int partition, long row, long rows) {
    return (int)
        (apart
            ? firstRank(partition) + row * (firstRank(partition + 1) - firstRank(partition)) / rows
            : (partition * rows + row) * ranks / (partitions * rows));
  }

  /** Chunks of one partition's rows, each with its rank. The rows wait until they are counted. */
  Iterator<Tuple2<Integer, byte[]>> cut(
      int partition, Iterator<InternalRow> rows, StructType schema) {
    long[] total = {0};
    Iterator<InternalRow> counted =
        transform(
            rows,
            row -> {
              total[0]++;
              return row;
            });
    Spool<byte[]> chunks =
        new Spool<>(
            TaskContext.get(),
            RowChunks.pack(counted, schema),
            chunk -> chunk.length,
            StorageLevel.MEMORY_AND_DISK());
    Iterator<InternalRow> again = RowChunks.unpack(chunks.iterator(), schema.size());
    long[] next = {0};
    Iterator<Integer> owners =
        Generator.iterator(() -> next[0] < total[0] ? rankOf(partition, next[0], total[0]) : null);
    return concat(
        transform(
            owners,
            rank -> {
              Iterator<InternalRow> run =
                  Generator.iterator(
                      () -> {
                        if (!again.hasNext() || rankOf(partition, next[0], total[0]) != rank) {
                          return null;
                        }
                        next[0]++;
                        return again.next();
                      });
              return transform(RowChunks.pack(run, schema), chunk -> new Tuple2<>(rank, chunk));
            }));
  }
}
