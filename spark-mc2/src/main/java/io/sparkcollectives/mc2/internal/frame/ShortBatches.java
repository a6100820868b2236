package io.sparkcollectives.mc2.internal.frame;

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
 * Collects batches that are too short to be worth a sum of their own. The rows that come i-th in a
 * wave wait on rank i, so what is collected does not depend on who read them.
 */
final class ShortBatches {
  private final Communicator comm;
  private final int width;
  private final int enough;
  private final BiConsumer<Span, int[]> sum;
  private final PackedRows waiting;

  /** No rank has more rows waiting. */
  private int most;

  /** {@code sum} takes this rank's rows, and the order of the ranks. */
  ShortBatches(
      Communicator comm, ElementType type, int width, int enough, BiConsumer<Span, int[]> sum) {
    this.comm = comm;
    this.width = width;
    this.enough = enough;
    this.sum = sum;
    this.waiting = new PackedRows(type, enough * width);
  }

  /** A collective call. Rank r brings {@code counts[r]} rows. */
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
    most += IntStream.of(counts).max().orElseThrow();
    if (most >= enough) {
      flush();
    }
  }

  /** A collective call. */
  void flush() {
    if (most > 0) {
      sum.accept(waiting.all(), IntStream.range(0, comm.size()).toArray());
      waiting.clear();
      most = 0;
    }
  }
}
