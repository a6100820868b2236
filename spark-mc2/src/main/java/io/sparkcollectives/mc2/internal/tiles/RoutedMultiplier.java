package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.blas.Device;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import java.util.function.IntUnaryOperator;

/**
 * Sends each row to the holders of its group, multiplies it there, and adds up what comes back. The
 * three overlap, tile by tile.
 */
public final class RoutedMultiplier implements BatchMultiplier {
  private final Communicator comm;
  private final Sharding sharding;
  private final Experts experts;
  private final ExpertExchange exchange;
  private final ExpertStages stages;

  /** {@code experts} has this rank's bands of its own groups. */
  public RoutedMultiplier(Communicator comm, Sharding sharding, Experts experts) {
    this.comm = comm;
    this.sharding = sharding;
    this.experts = experts;
    this.exchange = new ExpertExchange(comm, experts.space);
    this.stages = new ExpertStages(experts.space);
  }

  @Override
  public Device.Hardware kind() {
    return experts.space.device().kind();
  }

  @Override
  public void multiply(PackedRows x, ExpertChoices choices, PackedRows y, IntConsumer meanwhile) {
    SortedRows sorted = new SortedRows(x, choices, y, sharding.groups());
    ExpertAssignment assignment =
        new ExpertAssignment(comm, sharding.exchangeCounts(comm, sorted), sharding.teams());
    List<ExpertAssignment.ExchangeTile> tiles =
        assignment.tiles(sharding.tileRows(assignment, experts.space));
    experts.space.run(
        tiles,
        List.of(
            sharding.dispatch(exchange, sorted, () -> meanwhile.accept(tiles.size())),
            this::startUp,
            TileLoop.afterMatMul(this::startDown),
            TileLoop.afterMatMul(this::sendBack),
            (tile, slot) -> {
              exchange.receive(tile, slot, outputs(tile), sharding.teams(), sorted::deliver);
              return TileLoop.DONE;
            }));
  }

  private CompletableFuture<?> startUp(ExpertAssignment.ExchangeTile tile, int slot) {
    if (tile.expert() >= 0) {
      Experts.PreparedExpert expert = experts.all.get(tile.expert());
      Device.Buffer x = exchange.input(tile, slot, expert.first().k());
      stages.startUp(expert, x, tile.receivedRows(), slot);
    }
    return TileLoop.DONE;
  }

  private CompletableFuture<?> startDown(ExpertAssignment.ExchangeTile tile, int slot) {
    if (tile.expert() >= 0) {
      stages.startDown(experts.all.get(tile.expert()), tile.receivedRows(), slot);
    }
    return TileLoop.DONE;
  }

  private CompletableFuture<?> sendBack(ExpertAssignment.ExchangeTile tile, int slot) {
    if (tile.expert() >= 0) {
      stages.finish(experts.all.get(tile.expert()), tile.receivedRows(), slot);
    }
    return exchange.sendBack(tile, slot, outputs(tile));
  }

  private IntUnaryOperator outputs(ExpertAssignment.ExchangeTile tile) {
    return peer -> sharding.outputs(tile.experts()[peer]);
  }
}
