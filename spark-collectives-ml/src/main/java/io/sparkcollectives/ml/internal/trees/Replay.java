package io.sparkcollectives.ml.internal.trees;

import io.sparkcollectives.ml.internal.rows.RowIds;
import java.util.HashMap;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Repeats the draws that MLlib makes in each partition of the input, for the rows that a rank has.
 */
final class Replay {
  private static final class PartitionDraws {
    final IntSupplier draws;
    long nextRow;

    PartitionDraws(IntSupplier draws) {
      this.draws = draws;
    }
  }

  private final IntFunction<IntSupplier> generators;
  private final int drawsPerRow;
  private final Map<Integer, PartitionDraws> partitions = new HashMap<>();
  private @Nullable PartitionDraws current;
  private int currentPartition;

  /** {@code generators} makes a new generator for a partition. */
  Replay(IntFunction<IntSupplier> generators, int drawsPerRow) {
    this.generators = generators;
    this.drawsPerRow = drawsPerRow;
  }

  /**
   * Gives the generator as it stands before the row of that id. Take all the row's draws from it.
   */
  IntSupplier at(long id) {
    int partition = RowIds.partition(id);
    long row = RowIds.position(id);
    PartitionDraws cursor = partition == currentPartition ? current : partitions.get(partition);
    if (cursor == null || cursor.nextRow > row) {
      cursor = new PartitionDraws(generators.apply(partition));
      partitions.put(partition, cursor);
    }
    for (long skipped = (row - cursor.nextRow) * drawsPerRow; skipped > 0; skipped--) {
      var unused = cursor.draws.getAsInt();
    }
    cursor.nextRow = row + 1;
    current = cursor;
    currentPartition = partition;
    return cursor.draws;
  }
}
