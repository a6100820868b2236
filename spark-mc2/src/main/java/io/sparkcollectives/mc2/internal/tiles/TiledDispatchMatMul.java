package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.EqualBlocks;
import io.sparkcollectives.spi.Tensors;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Sends rows to their experts' holders and multiplies them there. */
public final class TiledDispatchMatMul extends TiledOperator {
  private final Communicator comm;
  private final ExpertExchange exchange;
  private final List<Layer> layers;

  private TiledDispatchMatMul(
      Communicator comm, ElementType type, List<Affine> experts, boolean plain) {
    super(comm, type);
    this.comm = comm;
    this.exchange = new ExpertExchange(comm, space);
    boolean whole =
        plain && space.offer(new OperatorSpec(OperatorSpec.Kind.ALL_GATHER_MATMUL, comm, experts));
    this.layers = whole ? List.of() : experts.stream().map(space::prepare).toList();
  }

  public static TiledDispatchMatMul of(Communicator comm, ElementType type, List<Affine> experts) {
    return new TiledDispatchMatMul(comm, type, experts, false);
  }

  /** For {@link #gather}. */
  public static TiledDispatchMatMul single(Communicator comm, Affine only) {
    return new TiledDispatchMatMul(comm, only.type(), List.of(only), true);
  }

  /** x has the home rows, and y gets the guests' products. */
  public void run(ExpertAssignment assignment, Tensor x, Tensor y) {
    int k = Tensors.rowSize(x);
    space.run(
        assignment.tiles(space, k),
        List.of(
            (tile, slot) ->
                exchange.dispatch(tile, slot, peer -> k, peer -> ExpertExchange.from(x)),
            this::multiply,
            TileLoop.afterMatMul((tile, slot) -> store(tile, slot, y))));
  }

  private CompletableFuture<?> multiply(ExpertAssignment.Tile tile, int slot) {
    if (tile.expert() >= 0) {
      Layer layer = layers.get(tile.expert());
      int rows = tile.guestRows();
      layer
          .product()
          .run(
              exchange.input(tile, slot, layer.k()), rows, space.product(slot, rows, layer.n()), 0);
    }
    return TileLoop.DONE;
  }

  private CompletableFuture<?> store(ExpertAssignment.Tile tile, int slot, Tensor y) {
    if (tile.expert() >= 0) {
      ExpertExchange.forEach(
          tile.guests(),
          space.finishProduct(slot, tile.guestRows(), layers.get(tile.expert())),
          ExpertExchange.into(y));
    }
    return TileLoop.DONE;
  }

  /** Multiplies all ranks' rows, of which {@code rows} gives each rank's number. */
  public void gather(BlockLayout rows, Tensor x, Tensor y) {
    if (!space.isTakenOver()) {
      run(ExpertAssignment.toAll(comm, rows), x, y);
      return;
    }
    EqualBlocks blocks = new EqualBlocks(rows);
    Tensor padded = Tensors.zerosLike(x, blocks.rows());
    Span.of(x).copyTo(Span.of(padded));
    Tensor all = blocks.blank(y);
    space.runWhole(List.of(padded), List.of(all));
    blocks.forEach(y, all, (own, block) -> block.copyTo(own));
  }
}
