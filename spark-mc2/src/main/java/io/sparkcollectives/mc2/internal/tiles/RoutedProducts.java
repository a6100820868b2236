package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.blas.Device;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.function.IntUnaryOperator;

/**
 * Sends each row to the holders of its group, multiplies it there, and adds up what comes back. The
 * three overlap, tile by tile.
 */
public final class RoutedProducts implements Products {
  private final Communicator comm;
  private final Sharding sharding;
  private final Experts experts;
  private final ExpertExchange exchange;
  private final ExpertStages stages;

  /** The experts are this rank's bands of its own groups. */
  public RoutedProducts(Communicator comm, Sharding sharding, Experts experts) {
    this.comm = comm;
    this.sharding = sharding;
    this.experts = experts;
    this.exchange = new ExpertExchange(comm, experts.space);
    this.stages = new ExpertStages(experts.space);
  }

  @Override
  public Device.Kind kind() {
    return experts.space.device().kind();
  }

  @Override
  public void multiply(PackedRows x, Choices choices, PackedRows y, IntConsumer meanwhile) {
    SortedRows sorted = new SortedRows(x, choices, y, sharding.groups(), new Range(0, x.count()));
    ExpertAssignment assignment =
        new ExpertAssignment(comm, sharding.exchangeCounts(comm, sorted), sharding.teams());
    List<ExpertAssignment.Tile> tiles =
        assignment.tiles(sharding.tileRows(assignment, experts.space));
    experts.space.run(
        tiles,
        List.of(
            (tile, slot) -> {
              CompletableFuture<?> leaving = sharding.dispatch(exchange, tile, slot, sorted);
              meanwhile.accept(tiles.size());
              return leaving;
            },
            (tile, slot) ->
                ifOwn(
                    tile,
                    expert ->
                        stages.first(
                            expert,
                            exchange.input(tile, slot, expert.first().k()),
                            tile.guestRows(),
                            slot)),
            TileLoop.afterMatMul(
                (tile, slot) ->
                    ifOwn(tile, expert -> stages.second(expert, tile.guestRows(), slot))),
            TileLoop.afterMatMul(
                (tile, slot) -> {
                  var unused = ifOwn(tile, expert -> stages.finish(expert, tile.guestRows(), slot));
                  return exchange.sendHome(tile, slot, outputs(tile));
                }),
            (tile, slot) -> {
              exchange.receive(tile, slot, outputs(tile), sharding.teams(), sorted::deliver);
              return TileLoop.DONE;
            }));
  }

  private IntUnaryOperator outputs(ExpertAssignment.Tile tile) {
    return peer -> sharding.outputs(tile.experts()[peer]);
  }

  private CompletableFuture<?> ifOwn(ExpertAssignment.Tile tile, Consumer<Experts.Expert> step) {
    if (tile.expert() >= 0) {
      step.accept(experts.all.get(tile.expert()));
    }
    return TileLoop.DONE;
  }
}
