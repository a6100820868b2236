package io.sparkcollectives.mc2.internal.frame;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.util.Partition;
import java.util.List;
import java.util.stream.IntStream;

/** How many rows of each group each rank has in one batch. A group's rows stand in rank order. */
final class Counts {
  private final List<Partition> byGroup;

  /** A collective call. */
  Counts(Communicator comm, int[] mine) {
    int[] all = comm.allGather(Tensor.of(mine)).toIntArray();
    byGroup =
        IntStream.range(0, mine.length)
            .mapToObj(
                group ->
                    Partition.of(
                        IntStream.range(0, comm.size())
                            .map(rank -> all[rank * mine.length + group])
                            .toArray()))
            .toList();
  }

  boolean isEmpty() {
    return byGroup.stream().allMatch(rows -> rows.total() == 0);
  }

  int total(int group) {
    return byGroup.get(group).total();
  }

  Range rows(int rank, int group) {
    return new Range(byGroup.get(group).start(rank), byGroup.get(group).end(rank));
  }
}
