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

/** Sends a tile's rows to their experts, and the products back. See {@link ExpertAssignment}. */
public record ExpertExchange(Communicator comm, Workspace space) {
  private static final String ARRIVED = "arrived";

  public ExpertExchange {
    // Drop any algorithm that the caller has forced: it is meant for other collectives.
    comm = Rank.builtIn(comm);
  }

  /** Copies between some rows of a matrix and their place in a message. */
  public interface Copier {
    void copy(IntRange rows, Span message);
  }

  /**
   * Starts to send a tile's rows to the ranks that compute them.
   *
   * @param widths for each rank, how many values of a row it takes
   * @param packers for each rank, what fills its part of the message
   */
  public CompletableFuture<?> dispatch(
      ExpertAssignment.ExchangeTile tile,
      int slot,
      IntUnaryOperator widths,
      IntFunction<Copier> packers) {
    BlockLayout blocks = elements(tile.sent(), widths);
    Span leaving = Span.of(space.scratch("leaving", slot, space.type, blocks.total(), 1));
    for (int peer = 0; peer < comm.size(); peer++) {
      packers
          .apply(peer)
          .copy(tile.sent().get(peer), leaving.slice(blocks.start(peer), blocks.count(peer)));
    }
    int width = widths.applyAsInt(comm.rank());
    return exchange(
        leaving,
        blocks,
        Span.of(arrived(tile, slot, width)),
        elements(tile.received(), peer -> width));
  }

  public Tensor arrived(ExpertAssignment.ExchangeTile tile, int slot, int width) {
    return space.scratch(ARRIVED, slot, space.type, tile.receivedRows(), width);
  }

  /** The rows that have {@link #arrived}, as a matmul's input. */
  public Device.Buffer input(ExpertAssignment.ExchangeTile tile, int slot, int width) {
    return space.asInput(ARRIVED, slot, tile.receivedRows(), width);
  }

  /** Sends the slot's product. It may be a partial sum, so it travels in the accumulator's type. */
  public CompletableFuture<?> sendBack(
      ExpertAssignment.ExchangeTile tile, int slot, IntUnaryOperator widths) {
    int width = widths.applyAsInt(comm.rank());
    Span product =
        space
            .product(slot, tile.receivedRows(), width)
            .span()
            .slice(0, tile.receivedRows() * width);
    BlockLayout blocks = elements(tile.sent(), widths);
    return exchange(
        product, elements(tile.received(), peer -> width), returned(slot, blocks), blocks);
  }

  private CompletableFuture<?> exchange(
      Span from, BlockLayout outgoing, Span into, BlockLayout incoming) {
    return comm.async()
        .allToAllVInto(from.asTensor(), outgoing.counts(), into.asTensor(), incoming.counts());
  }

  private Span returned(int slot, BlockLayout blocks) {
    return Span.of(space.scratch("returned", slot, space.accumulator, blocks.total(), 1));
  }

  /** Adds up what each expert's holders have sent, in rank order, and passes on the sums. */
  public void receive(
      ExpertAssignment.ExchangeTile tile,
      int slot,
      IntUnaryOperator widths,
      ExpertTeams teams,
      Copier unpacker) {
    BlockLayout blocks = elements(tile.sent(), widths);
    Span all = returned(slot, blocks);
    for (int team = 0; team < teams.count(); team++) {
      IntRange holders = teams.ranks(team);
      Span sums = all.slice(blocks.start(holders.from()), blocks.count(holders.from()));
      for (int holder = holders.from() + 1; holder < holders.to(); holder++) {
        Tensors.add(sums, all.slice(blocks.start(holder), sums.count()));
      }
      unpacker.copy(tile.sent().get(holders.from()), sums);
    }
  }

  /** Calls the copier for each range, with its place in a message that has them end to end. */
  public static void forEach(List<IntRange> ranges, Tensor message, Copier copier) {
    int at = 0;
    for (IntRange rows : ranges) {
      copier.copy(rows, Span.of(message.slice(at, at + rows.count())));
      at += rows.count();
    }
  }

  public static Copier from(Tensor matrix) {
    return (rows, message) -> Span.of(matrix.slice(rows.from(), rows.to())).copyTo(message);
  }

  public static Copier into(Tensor matrix) {
    return (rows, message) -> message.copyTo(Span.of(matrix.slice(rows.from(), rows.to())));
  }

  private static BlockLayout elements(List<IntRange> rows, IntUnaryOperator widths) {
    int[] counts = new int[rows.size()];
    Arrays.setAll(
        counts, peer -> Math.multiplyExact(rows.get(peer).count(), widths.applyAsInt(peer)));
    return BlockLayout.of(counts);
  }
}
