package io.sparkcollectives.mc2.internal.matmul;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.mc2.internal.arguments.Mc2Settings;
import io.sparkcollectives.mc2.internal.tiles.BatchMultiplier;
import io.sparkcollectives.mc2.internal.tiles.ExpertAssignment;
import io.sparkcollectives.mc2.internal.tiles.ExpertChoices;
import io.sparkcollectives.mc2.internal.tiles.ExpertExchange;
import io.sparkcollectives.mc2.internal.tiles.IntRange;
import io.sparkcollectives.mc2.internal.tiles.PackedRows;
import io.sparkcollectives.mc2.internal.tiles.RowCounts;
import io.sparkcollectives.mc2.internal.tiles.Sharding;
import io.sparkcollectives.mc2.internal.tiles.SortedRows;
import io.sparkcollectives.mc2.internal.tiles.TileLoop;
import io.sparkcollectives.mc2.internal.tiles.Workspace;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.IntConsumer;

/** Routes rows to their holders, for a fused operator that takes all its rows in one call. */
record FusedMultiplier(Communicator comm, Sharding sharding, Workspace space, Operator operator)
    implements BatchMultiplier {
  interface Operator {
    /**
     * A collective call. Returns, for each group, the results of this rank's own rows. {@code xs}
     * has, for each of this rank's groups, its band of all ranks' rows.
     */
    List<Tensor> run(List<Tensor> xs, RowCounts counts);
  }

  /** A collective call. Returns the device's own GroupedMatMulAllReduce, if it has one. */
  static Optional<BatchMultiplier> ofVendor(
      Communicator comm, Sharding split, Workspace space, List<Affine> bands) {
    if (!space.offer(
        new OperatorSpec(OperatorSpec.OperatorKind.GROUPED_MATMUL_ALL_REDUCE, comm, bands))) {
      return Optional.empty();
    }
    Operator allReduce =
        (xs, counts) -> {
          List<Tensor> ys = new ArrayList<>();
          List<Tensor> own = new ArrayList<>();
          for (int g = 0; g < xs.size(); g++) {
            ys.add(Tensor.zeros(space.type, counts.total(g), split.outputs(g)));
            IntRange rows = counts.rows(comm.rank(), g);
            own.add(ys.get(g).slice(rows.from(), rows.to()));
          }
          space.runWhole(xs, ys);
          return own;
        };
    return Optional.of(new FusedMultiplier(comm, split, space, allReduce));
  }

  @Override
  public Device.Hardware kind() {
    return space().device().kind();
  }

  @Override
  public void multiply(PackedRows x, ExpertChoices choices, PackedRows y, IntConsumer meanwhile) {
    int parts = parts(new SortedRows(x, choices, y, sharding.groups()));
    for (int part = 0; part < parts; part++) {
      SortedRows sorted =
          new SortedRows(
              x, choices, y, sharding.groups(), IntRange.evenPart(x.count(), parts, part));
      RowCounts counts = sharding.exchangeCounts(comm, sorted);
      if (!counts.isEmpty()) {
        List<Tensor> xs = receiveRows(sorted, counts, tiles -> meanwhile.accept(tiles * parts));
        List<Tensor> ys = operator.run(xs, counts);
        for (int g = 0; g < ys.size(); g++) {
          sorted.deliver(IntRange.block(sorted.byGroup(), g), Span.of(ys.get(g)));
        }
      }
    }
  }

  /** The parts to cut a batch into, so that a busy rank need not hold all ranks' batches. */
  private int parts(SortedRows all) {
    RowCounts counts = sharding.exchangeCounts(comm, all);
    long held = 0;
    for (int g : sharding.groupsOf(comm.rank())) {
      long width = (long) sharding.inputs(comm.rank(), g).count() + sharding.outputs(g);
      held += counts.total(g) * width;
    }
    return (int) (1 + comm.max(held) / space().rank.settings().get(Mc2Settings.BATCH_ELEMENTS));
  }

  private List<Tensor> receiveRows(SortedRows sorted, RowCounts counts, IntConsumer meanwhile) {
    ExpertAssignment assignment = new ExpertAssignment(comm, counts, sharding.teams());
    ExpertExchange exchange = new ExpertExchange(comm, space);
    List<Tensor> xs = new ArrayList<>();
    for (int g : sharding.groupsOf(comm.rank())) {
      xs.add(Tensor.zeros(space.type, counts.total(g), sharding.inputs(comm.rank(), g).count()));
    }
    List<ExpertAssignment.ExchangeTile> tiles =
        assignment.tiles(sharding.tileRows(assignment, space));
    space.run(
        tiles,
        List.of(
            sharding.dispatch(exchange, sorted, () -> meanwhile.accept(tiles.size())),
            (tile, slot) -> {
              if (tile.expert() >= 0) {
                Tensor x = xs.get(tile.expert());
                int first = assignment.received().start(tile.expert());
                ExpertExchange.forEach(
                    tile.received().stream().map(rows -> rows.shifted(-first)).toList(),
                    exchange.arrived(tile, slot, Tensors.rowSize(x)),
                    ExpertExchange.into(x));
              }
              return TileLoop.DONE;
            }));
    return xs;
  }
}
