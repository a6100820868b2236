package io.sparkcollectives.mc2.internal.pipeline;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.EqualBlocks;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.internal.util.Partition;
import io.sparkcollectives.mc2.internal.device.Affine;
import io.sparkcollectives.mc2.internal.device.Blueprint;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Sends rows to their experts' holders and multiplies them there. */
public final class DispatchPipeline extends Pipeline {
  private final Communicator comm;
  private final Shuttle shuttle;
  private final List<Layer> layers;

  private DispatchPipeline(
      Communicator comm, ElementType type, List<Affine> experts, boolean plain) {
    super(comm, type);
    this.comm = comm;
    this.shuttle = new Shuttle(comm, space);
    boolean whole =
        plain && space.offer(new Blueprint(Blueprint.Kind.ALL_GATHER_MATMUL, comm, experts));
    this.layers = whole ? List.of() : experts.stream().map(space::prepare).toList();
  }

  public static DispatchPipeline of(Communicator comm, ElementType type, List<Affine> experts) {
    return new DispatchPipeline(comm, type, experts, false);
  }

  /** For {@link #gather}. */
  public static DispatchPipeline single(Communicator comm, Affine only) {
    return new DispatchPipeline(comm, only.type(), List.of(only), true);
  }

  /** x has the home rows, and y gets the guests' products. */
  public void run(Routes routes, Tensor x, Tensor y) {
    int k = Tensors.rowSize(x);
    space.run(
        routes.tiles(space, k),
        List.of(
            (tile, slot) -> shuttle.dispatch(tile, slot, k, Shuttle.from(x)),
            this::multiply,
            TileLoop.afterMatMul((tile, slot) -> store(tile, slot, y))));
  }

  private CompletableFuture<?> multiply(Routes.Tile tile, int slot) {
    if (tile.expert() >= 0) {
      Layer layer = layers.get(tile.expert());
      space.multiply(
          slot, Tensors.span(shuttle.arrived(tile, slot, layer.k())), tile.guestRows(), layer);
    }
    return TileLoop.DONE;
  }

  private CompletableFuture<?> store(Routes.Tile tile, int slot, Tensor y) {
    if (tile.expert() >= 0) {
      Shuttle.forEach(
          tile.guests(),
          space.finishProduct(slot, tile.guestRows(), layers.get(tile.expert())),
          Shuttle.into(y));
    }
    return TileLoop.DONE;
  }

  /** Multiplies all ranks' rows, of which {@code rows} gives each rank's number. */
  public void gather(Partition rows, Tensor x, Tensor y) {
    if (!space.isTakenOver()) {
      run(Routes.toAll(comm, rows), x, y);
      return;
    }
    EqualBlocks blocks = new EqualBlocks(rows);
    Tensor padded = Tensors.zerosLike(x, blocks.rows());
    Tensors.span(x).copyTo(Tensors.span(padded));
    Tensor all = blocks.blank(y);
    space.runWhole(List.of(padded), List.of(all));
    blocks.forEach(y, all, (own, block) -> block.copyTo(own));
  }
}
