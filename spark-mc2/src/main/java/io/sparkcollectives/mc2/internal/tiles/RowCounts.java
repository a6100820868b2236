package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** How many rows each rank has for each group. A group's rows are numbered in rank order. */
public final class RowCounts {
  private final List<BlockLayout> byGroup;

  RowCounts(List<BlockLayout> byGroup) {
    this.byGroup = byGroup;
  }

  /** A collective call. This rank has {@code mine[g]} rows for group g. */
  public static RowCounts exchange(Communicator comm, int[] mine) {
    int[] all = Rank.builtIn(comm).allGather(Tensor.of(mine)).toIntArray();
    List<BlockLayout> byGroup = new ArrayList<>();
    for (int group = 0; group < mine.length; group++) {
      int first = group;
      byGroup.add(
          BlockLayout.of(
              IntStream.range(0, comm.size()).map(r -> all[r * mine.length + first]).toArray()));
    }
    return new RowCounts(byGroup);
  }

  public int groups() {
    return byGroup.size();
  }

  public boolean isEmpty() {
    return byGroup.stream().allMatch(rows -> rows.total() == 0);
  }

  public int total(int group) {
    return byGroup.get(group).total();
  }

  public IntRange rows(int rank, int group) {
    return IntRange.block(byGroup.get(group), rank);
  }
}
