package io.sparkcollectives.mc2.internal.gramian;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.mc2.internal.tiles.PackedRows;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;

/**
 * Collects batches that are too short to be worth a reduction of their own. The rows that come i-th
 * in a wave wait on rank i, so the result does not depend on which rank read them.
 */
final class ShortBatches {
  private final Communicator comm;
  private final int width;
  private final int enough;
  private final BiConsumer<Span, int[]> sum;
  private final PackedRows waiting;

  /** An upper bound on the rows that wait on any rank. */
  private int maxWaiting;

  /** {@code sum} takes this rank's rows, and the order of the ranks. */
  ShortBatches(
      Communicator comm, ElementType type, int width, int enough, BiConsumer<Span, int[]> sum) {
    this.comm = comm;
    this.width = width;
    this.enough = enough;
    this.sum = sum;
    this.waiting = new PackedRows(type, enough * width);
  }

  /** A collective call. Rank r adds {@code counts[r]} rows. */
  void add(Span rows, int[] counts, int[] order) {
    List<Transfer> transfers = new ArrayList<>();
    if (rows.count() > 0) {
      int place = IntStream.of(order).boxed().toList().indexOf(comm.rank());
      transfers.add(Transfer.send(rows.asTensor(), place));
    }
    int reader = order[comm.rank()];
    if (counts[reader] > 0) {
      transfers.add(Transfer.receive(waiting.add(counts[reader] * width).asTensor(), reader));
    }
    Rank.builtIn(comm).batchSendRecv(transfers);
    maxWaiting += IntStream.of(counts).max().orElseThrow();
    if (maxWaiting >= enough) {
      flush();
    }
  }

  /** A collective call, which sums all rows that wait. */
  void flush() {
    if (maxWaiting > 0) {
      sum.accept(waiting.all(), IntStream.range(0, comm.size()).toArray());
      waiting.clear();
      maxWaiting = 0;
    }
  }
}
