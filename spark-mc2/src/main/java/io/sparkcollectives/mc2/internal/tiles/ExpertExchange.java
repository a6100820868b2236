package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Span;
import io.sparkcollectives.spi.Tensors;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Carries a tile's rows to their experts, and their products home. See {@link ExpertAssignment}.
 */
record ExpertExchange(Communicator comm, Workspace space) {
  ExpertExchange {
    // An algorithm that the caller has forced is one for other collectives than allToAllV.
    comm = Rank.builtIn(comm);
  }

  /** Copies between some rows of a matrix and their place in a message. */
  interface Copier {
    void copy(Range rows, Span message);
  }

  CompletableFuture<?> dispatch(ExpertAssignment.Tile tile, int slot, int width, Copier fromHome) {
    Tensor leaving = space.scratch("leaving", slot, space.type, tile.homeRows(), width);
    forEach(tile.home(), leaving, fromHome);
    return comm.async()
        .allToAllVInto(
            leaving, counts(tile.home()), arrived(tile, slot, width), counts(tile.guests()));
  }

  Tensor arrived(ExpertAssignment.Tile tile, int slot, int width) {
    return space.scratch("arrived", slot, space.type, tile.guestRows(), width);
  }

  /** Sends the slot's product. It may be a partial sum, so it travels in the accumulator's type. */
  CompletableFuture<?> sendHome(ExpertAssignment.Tile tile, int slot, int width) {
    Tensor product =
        Workspace.view(space.product(slot, tile.guestRows(), width), tile.guestRows(), width);
    return comm.async()
        .allToAllVInto(
            product, counts(tile.guests()), returned(tile, slot, width), counts(tile.home()));
  }

  private Tensor returned(ExpertAssignment.Tile tile, int slot, int width) {
    return space.scratch("returned", slot, space.accumulator, tile.homeRows(), width);
  }

  /** Adds up what each expert's tp holders have sent, in rank order, and hands it over. */
  void receive(ExpertAssignment.Tile tile, int slot, int width, int tp, Copier toHome) {
    Span all = Tensors.span(returned(tile, slot, width));
    for (int holder = 0, at = 0; holder < comm.size(); holder += tp) {
      Range rows = tile.home().get(holder);
      Span sums = all.slice(at, rows.count() * width);
      for (int t = 1; t < tp; t++) {
        Workspace.add(all.slice(at + t * sums.count(), sums.count()), sums);
      }
      toHome.copy(rows, sums);
      at += tp * sums.count();
    }
  }

  /** Walks through a message that holds the ranges' rows end to end. */
  static void forEach(List<Range> ranges, Tensor message, Copier copier) {
    int at = 0;
    for (Range rows : ranges) {
      copier.copy(rows, Tensors.span(message.slice(at, at + rows.count())));
      at += rows.count();
    }
  }

  static Copier from(Tensor matrix) {
    return (rows, message) -> Tensors.span(matrix.slice(rows.from(), rows.to())).copyTo(message);
  }

  static Copier into(Tensor matrix) {
    return (rows, message) -> message.copyTo(Tensors.span(matrix.slice(rows.from(), rows.to())));
  }

  private static int[] counts(List<Range> ranges) {
    return ranges.stream().mapToInt(Range::count).toArray();
  }
}
