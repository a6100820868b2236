package io.sparkcollectives.mc2.internal.fused;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.mc2.internal.arguments.Operands;
import io.sparkcollectives.mc2.internal.tiles.ExpertAssignment;
import io.sparkcollectives.mc2.internal.tiles.ExpertExchange;
import io.sparkcollectives.mc2.internal.tiles.PreparedLayer;
import io.sparkcollectives.mc2.internal.tiles.TileLoop;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.mc2.internal.tiles.Workspace;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Tensors;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The matmul of routed rows, in both directions. {@link #dispatch} sends rows to their experts and
 * multiplies them there. {@link #combine} multiplies them first, and sends the products back.
 */
public final class TiledExpertMatMul extends TiledOperator {
  private final ExpertExchange exchange;
  private final List<PreparedLayer> layers;

  /** Prepares this rank's L experts, from a weight (L, K, N). */
  public TiledExpertMatMul(Communicator comm, Tensor weight, @Nullable Tensor bias) {
    this(
        comm,
        weight.elementType(),
        Operands.experts(weight, bias, Tensors.shapeWith(3, weight, "weight")[2]),
        null);
  }

  /** Prepares one weight (K, N) on every rank. A vendor's operator of that kind may take over. */
  public TiledExpertMatMul(Communicator comm, Affine layer, OperatorSpec.OperatorKind vendor) {
    this(comm, layer.type(), List.of(layer), vendor);
  }

  private TiledExpertMatMul(
      Communicator comm,
      ElementType type,
      List<Affine> experts,
      OperatorSpec.@Nullable OperatorKind vendor) {
    super(comm, type);
    exchange = new ExpertExchange(comm, space);
    layers =
        vendor == null
            ? experts.stream().map(space::prepare).toList()
            : prepare(new OperatorSpec(vendor, comm, experts));
  }

  /** x has the rows that this rank sends, and y gets the products of the rows that it receives. */
  public void dispatch(ExpertAssignment assignment, Tensor x, Tensor y) {
    int k = Tensors.rowSize(x);
    space.run(
        assignment.tiles(space, k),
        List.of(
            (tile, slot) ->
                exchange.dispatch(tile, slot, peer -> k, peer -> ExpertExchange.from(x)),
            this::multiplyArrived,
            TileLoop.afterMatMul((tile, slot) -> store(tile, slot, y))));
  }

  private CompletableFuture<?> multiplyArrived(ExpertAssignment.ExchangeTile tile, int slot) {
    if (tile.expert() >= 0) {
      PreparedLayer layer = layers.get(tile.expert());
      space.multiply(exchange.input(tile, slot, layer.k()), tile.receivedRows(), layer, slot);
    }
    return TileLoop.DONE;
  }

  private CompletableFuture<?> store(ExpertAssignment.ExchangeTile tile, int slot, Tensor y) {
    if (tile.expert() >= 0) {
      ExpertExchange.forEach(
          tile.received(),
          space.finishProduct(slot, tile.receivedRows(), layers.get(tile.expert())),
          ExpertExchange.into(y));
    }
    return TileLoop.DONE;
  }

  /** Multiplies all ranks' rows. {@code rows} has each rank's number of them. */
  public void gather(BlockLayout rows, Tensor x, Tensor y) {
    if (!space.isTakenOver()) {
      dispatch(ExpertAssignment.toAll(comm, rows), x, y);
      return;
    }
    Tensor padded = Tensors.zerosLike(x, rows.paddedRows());
    Span.of(x).copyTo(Span.of(padded));
    Tensor all = rows.paddedZeros(y);
    space.runWhole(List.of(padded), List.of(all));
    rows.forEachPadded(y, all, (own, block) -> block.copyTo(own));
  }

  /** x has the rows that this rank received, and y gets the products of the rows that it sent. */
  public void combine(ExpertAssignment assignment, Tensor x, Tensor y) {
    int n = Tensors.rowSize(y);
    space.run(
        assignment.tiles(space, n),
        List.of(
            (tile, slot) -> multiplyOwn(tile, slot, x),
            TileLoop.afterMatMul((tile, slot) -> sendBack(tile, slot, n)),
            (tile, slot) -> {
              exchange.receive(tile, slot, peer -> n, assignment.teams, ExpertExchange.into(y));
              return TileLoop.DONE;
            }));
  }

  private CompletableFuture<?> multiplyOwn(ExpertAssignment.ExchangeTile tile, int slot, Tensor x) {
    if (tile.expert() >= 0) {
      PreparedLayer layer = layers.get(tile.expert());
      int rows = tile.receivedRows();
      Device.Buffer input = space.input(slot, rows, layer.k());
      ExpertExchange.forEach(
          tile.received(), Workspace.view(input, rows, layer.k()), ExpertExchange.from(x));
      space.multiply(input, rows, layer, slot);
    }
    return TileLoop.DONE;
  }

  private CompletableFuture<?> sendBack(ExpertAssignment.ExchangeTile tile, int slot, int n) {
    if (tile.expert() >= 0) {
      space.finishProduct(slot, tile.receivedRows(), layers.get(tile.expert()));
    }
    return exchange.sendBack(tile, slot, peer -> n);
  }

  /** Sums all ranks' products, and leaves each rank its block of the {@code rows}. */
  public void scatter(BlockLayout rows, Tensor x, Tensor y) {
    if (!space.isTakenOver()) {
      combine(ExpertAssignment.toAll(comm, rows), x, y);
      return;
    }
    Tensor all = rows.paddedZeros(x);
    rows.forEachPadded(x, all, Span::copyTo);
    Tensor padded = Tensors.zerosLike(y, rows.paddedRows());
    space.runWhole(List.of(all), List.of(padded));
    Span.of(padded.slice(0, Tensors.rows(y))).copyTo(Span.of(y));
  }
}
