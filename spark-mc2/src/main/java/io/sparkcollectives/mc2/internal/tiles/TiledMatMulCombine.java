package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.EqualBlocks;
import io.sparkcollectives.spi.Tensors;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Multiplies the experts' rows and sends the products home, where the holders' are added up. */
public final class TiledMatMulCombine extends TiledOperator {
  private final Communicator comm;
  private final ExpertExchange exchange;
  private final List<Layer> layers;

  private TiledMatMulCombine(
      Communicator comm, ElementType type, List<Affine> experts, boolean plain) {
    super(comm, type);
    this.comm = comm;
    this.exchange = new ExpertExchange(comm, space);
    boolean whole =
        plain
            && space.offer(
                new OperatorSpec(OperatorSpec.Kind.MATMUL_REDUCE_SCATTER, comm, experts));
    this.layers = whole ? List.of() : experts.stream().map(space::prepare).toList();
  }

  public static TiledMatMulCombine of(Communicator comm, ElementType type, List<Affine> experts) {
    return new TiledMatMulCombine(comm, type, experts, false);
  }

  /** For {@link #scatter}. */
  public static TiledMatMulCombine single(Communicator comm, Affine only) {
    return new TiledMatMulCombine(comm, only.type(), List.of(only), true);
  }

  /** x has the guests, and y gets the products of the home rows. */
  public void run(ExpertAssignment assignment, Tensor x, Tensor y) {
    int n = Tensors.rowSize(y);
    space.run(
        assignment.tiles(space, n),
        List.of(
            (tile, slot) -> multiply(tile, slot, x),
            TileLoop.afterMatMul((tile, slot) -> send(tile, slot, n)),
            (tile, slot) -> {
              exchange.receive(tile, slot, peer -> n, assignment.teams, ExpertExchange.into(y));
              return TileLoop.DONE;
            }));
  }

  private CompletableFuture<?> multiply(ExpertAssignment.Tile tile, int slot, Tensor x) {
    if (tile.expert() >= 0) {
      Layer layer = layers.get(tile.expert());
      int rows = tile.guestRows();
      Device.Buffer input = space.input(slot, rows, layer.k());
      ExpertExchange.forEach(
          tile.guests(), Workspace.view(input, rows, layer.k()), ExpertExchange.from(x));
      layer.product().run(input, rows, space.product(slot, rows, layer.n()), 0);
    }
    return TileLoop.DONE;
  }

  private CompletableFuture<?> send(ExpertAssignment.Tile tile, int slot, int n) {
    if (tile.expert() >= 0) {
      space.finishProduct(slot, tile.guestRows(), layers.get(tile.expert()));
    }
    return exchange.sendHome(tile, slot, peer -> n);
  }

  /** Sums all ranks' products, and leaves each rank its block of the {@code rows}. */
  public void scatter(BlockLayout rows, Tensor x, Tensor y) {
    if (!space.isTakenOver()) {
      run(ExpertAssignment.toAll(comm, rows), x, y);
      return;
    }
    EqualBlocks blocks = new EqualBlocks(rows);
    Tensor all = blocks.blank(x);
    blocks.forEach(x, all, Span::copyTo);
    Tensor padded = Tensors.zerosLike(y, blocks.rows());
    space.runWhole(List.of(all), List.of(padded));
    Span.of(padded.slice(0, Tensors.rows(y))).copyTo(Span.of(y));
  }
}
