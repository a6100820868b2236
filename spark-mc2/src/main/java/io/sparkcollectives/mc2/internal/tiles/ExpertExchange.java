package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;

/**
 * Carries a tile's rows to their experts, and their products home. See {@link ExpertAssignment}.
 */
record ExpertExchange(Communicator comm, Workspace space) {
  private static final String ARRIVED = "arrived";

  ExpertExchange {
    // An algorithm that the caller has forced is one for other collectives than allToAllV.
    comm = Rank.builtIn(comm);
  }

  /** Copies between some rows of a matrix and their place in a message. */
  interface Copier {
    void copy(Range rows, Span message);
  }

  /**
   * @param widths for each rank, the values that it takes of a row
   * @param fromHome for each rank, what fills its part of the message
   */
  CompletableFuture<?> dispatch(
      ExpertAssignment.Tile tile, int slot, IntUnaryOperator widths, IntFunction<Copier> fromHome) {
    BlockLayout blocks = elements(tile.home(), widths);
    Span leaving = Span.of(space.scratch("leaving", slot, space.type, blocks.total(), 1));
    for (int peer = 0; peer < comm.size(); peer++) {
      fromHome
          .apply(peer)
          .copy(tile.home().get(peer), leaving.slice(blocks.start(peer), blocks.count(peer)));
    }
    int width = widths.applyAsInt(comm.rank());
    return exchange(
        leaving,
        blocks,
        Span.of(arrived(tile, slot, width)),
        elements(tile.guests(), peer -> width));
  }

  Tensor arrived(ExpertAssignment.Tile tile, int slot, int width) {
    return space.scratch(ARRIVED, slot, space.type, tile.guestRows(), width);
  }

  /** The same as a matmul's input. */
  Device.Buffer input(ExpertAssignment.Tile tile, int slot, int width) {
    return space.asInput(ARRIVED, slot, tile.guestRows(), width);
  }

  /** Sends the slot's product. It may be a partial sum, so it travels in the accumulator's type. */
  CompletableFuture<?> sendHome(ExpertAssignment.Tile tile, int slot, IntUnaryOperator widths) {
    int width = widths.applyAsInt(comm.rank());
    Span product =
        space.product(slot, tile.guestRows(), width).span().slice(0, tile.guestRows() * width);
    BlockLayout blocks = elements(tile.home(), widths);
    return exchange(
        product, elements(tile.guests(), peer -> width), returned(slot, blocks), blocks);
  }

  private CompletableFuture<?> exchange(
      Span from, BlockLayout sent, Span into, BlockLayout received) {
    return comm.async()
        .allToAllVInto(from.asTensor(), sent.counts(), into.asTensor(), received.counts());
  }

  private Span returned(int slot, BlockLayout blocks) {
    return Span.of(space.scratch("returned", slot, space.accumulator, blocks.total(), 1));
  }

  /** Adds up what each expert's holders have sent, in rank order, and hands it over. */
  void receive(
      ExpertAssignment.Tile tile, int slot, IntUnaryOperator widths, Teams teams, Copier toHome) {
    BlockLayout blocks = elements(tile.home(), widths);
    Span all = returned(slot, blocks);
    for (int team = 0; team < teams.count(); team++) {
      Range holders = teams.ranks(team);
      Span sums = all.slice(blocks.start(holders.from()), blocks.count(holders.from()));
      for (int holder = holders.from() + 1; holder < holders.to(); holder++) {
        Tensors.add(sums, all.slice(blocks.start(holder), sums.count()));
      }
      toHome.copy(tile.home().get(holders.from()), sums);
    }
  }

  /** Walks through a message that holds the ranges' rows end to end. */
  static void forEach(List<Range> ranges, Tensor message, Copier copier) {
    int at = 0;
    for (Range rows : ranges) {
      copier.copy(rows, Span.of(message.slice(at, at + rows.count())));
      at += rows.count();
    }
  }

  static Copier from(Tensor matrix) {
    return (rows, message) -> Span.of(matrix.slice(rows.from(), rows.to())).copyTo(message);
  }

  static Copier into(Tensor matrix) {
    return (rows, message) -> message.copyTo(Span.of(matrix.slice(rows.from(), rows.to())));
  }

  private static BlockLayout elements(List<Range> rows, IntUnaryOperator widths) {
    int[] counts = new int[rows.size()];
    Arrays.setAll(
        counts, peer -> Math.multiplyExact(rows.get(peer).count(), widths.applyAsInt(peer)));
    return BlockLayout.of(counts);
  }
}
