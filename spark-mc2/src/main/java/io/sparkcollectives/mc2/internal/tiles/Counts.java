package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Rank;
import java.util.List;
import java.util.stream.IntStream;

/** How many rows of each group each rank has. A group's rows stand in rank order. */
public final class Counts {
  private final List<BlockLayout> byGroup;

  Counts(List<BlockLayout> byGroup) {
    this.byGroup = byGroup;
  }

  /** A collective call. */
  public static Counts exchange(Communicator comm, int[] mine) {
    int[] all = Rank.builtIn(comm).allGather(Tensor.of(mine)).toIntArray();
    return new Counts(
        IntStream.range(0, mine.length)
            .mapToObj(
                group ->
                    BlockLayout.of(
                        IntStream.range(0, comm.size())
                            .map(rank -> all[rank * mine.length + group])
                            .toArray()))
            .toList());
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

  public Range rows(int rank, int group) {
    return new Range(byGroup.get(group).start(rank), byGroup.get(group).end(rank));
  }
}
