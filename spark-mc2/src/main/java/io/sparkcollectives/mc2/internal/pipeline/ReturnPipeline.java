package io.sparkcollectives.mc2.internal.pipeline;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.EqualBlocks;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.util.Partition;
import io.sparkcollectives.mc2.internal.device.Affine;
import io.sparkcollectives.mc2.internal.device.Blueprint;
import io.sparkcollectives.mc2.internal.device.Device;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Multiplies the experts' rows and sends the products home, where the holders' are added up. */
public final class ReturnPipeline extends Pipeline {
  private final Communicator comm;
  private final Shuttle shuttle;
  private final List<Layer> layers;

  private ReturnPipeline(Communicator comm, ElementType type, List<Affine> experts, boolean plain) {
    super(comm, type);
    this.comm = comm;
    this.shuttle = new Shuttle(comm, space);
    boolean whole =
        plain && space.offer(new Blueprint(Blueprint.Kind.MATMUL_REDUCE_SCATTER, comm, experts));
    this.layers = whole ? List.of() : experts.stream().map(space::prepare).toList();
  }

  public static ReturnPipeline of(Communicator comm, ElementType type, List<Affine> experts) {
    return new ReturnPipeline(comm, type, experts, false);
  }

  /** For {@link #scatter}. */
  public static ReturnPipeline single(Communicator comm, Affine only) {
    return new ReturnPipeline(comm, only.type(), List.of(only), true);
  }

  /** x has the guests, and y gets the products of the home rows. */
  public void run(Routes routes, Tensor x, Tensor y) {
    int n = Tensors.rowSize(y);
    space.run(
        routes.tiles(space, n),
        List.of(
            (tile, slot) -> multiply(tile, slot, x),
            TileLoop.afterMatMul((tile, slot) -> send(tile, slot, n)),
            (tile, slot) -> {
              shuttle.receive(tile, slot, n, routes.tp, Shuttle.into(y));
              return TileLoop.DONE;
            }));
  }

  private CompletableFuture<?> multiply(Routes.Tile tile, int slot, Tensor x) {
    if (tile.expert() >= 0) {
      Layer layer = layers.get(tile.expert());
      int rows = tile.guestRows();
      Device.Buffer input = space.input(slot, rows, layer.k());
      Shuttle.forEach(tile.guests(), Workspace.view(input, rows, layer.k()), Shuttle.from(x));
      layer.product().run(input, rows, space.product(slot, rows, layer.n()), 0);
    }
    return TileLoop.DONE;
  }

  private CompletableFuture<?> send(Routes.Tile tile, int slot, int n) {
    if (tile.expert() >= 0) {
      space.finishProduct(slot, tile.guestRows(), layers.get(tile.expert()));
    }
    return shuttle.sendHome(tile, slot, n);
  }

  /** Sums all ranks' products, and leaves each rank its block of the {@code rows}. */
  public void scatter(Partition rows, Tensor x, Tensor y) {
    if (!space.isTakenOver()) {
      run(Routes.toAll(comm, rows), x, y);
      return;
    }
    EqualBlocks blocks = new EqualBlocks(rows);
    Tensor all = blocks.blank(x);
    blocks.forEach(x, all, Span::copyTo);
    Tensor padded = Tensors.zerosLike(y, blocks.rows());
    space.runWhole(List.of(all), List.of(padded));
    Tensors.span(padded.slice(0, Tensors.rows(y))).copyTo(Tensors.span(y));
  }
}
