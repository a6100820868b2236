package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.spi.Tensors;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/** Routes rows to their holders first, for a fused operator that takes all its rows in one call. */
public abstract class WholeProducts implements Products {
  final Communicator comm;
  final Sharding sharding;

  WholeProducts(Communicator comm, Sharding sharding) {
    this.comm = comm;
    this.sharding = sharding;
  }

  abstract Workspace space();

  /**
   * A collective call. Gives, for each group, the results of the rows that this rank brought.
   *
   * @param xs for each of this rank's groups, its band of all ranks' rows
   */
  abstract List<Tensor> run(List<Tensor> xs, Counts counts);

  /** A collective call. The device's own GroupedMatMulAllReduce, if it has one for these bands. */
  public static Optional<Products> ofVendor(
      Communicator comm, Sharding split, Experts empty, List<Affine> bands) {
    Workspace space = empty.space;
    if (!space.offer(new OperatorSpec(OperatorSpec.Kind.GROUPED_MATMUL_ALL_REDUCE, comm, bands))) {
      return Optional.empty();
    }
    return Optional.of(
        new WholeProducts(comm, split) {
          @Override
          Workspace space() {
            return space;
          }

          @Override
          List<Tensor> run(List<Tensor> xs, Counts counts) {
            List<Tensor> ys =
                IntStream.range(0, xs.size())
                    .mapToObj(g -> Tensor.zeros(space.type, counts.total(g), split.outputs(g)))
                    .toList();
            space.runWhole(xs, ys);
            return IntStream.range(0, ys.size())
                .mapToObj(
                    g ->
                        ys.get(g)
                            .slice(
                                counts.rows(comm.rank(), g).from(),
                                counts.rows(comm.rank(), g).to()))
                .toList();
          }
        });
  }

  @Override
  public final Device.Kind kind() {
    return space().device().kind();
  }

  @Override
  public final void multiply(PackedRows x, Choices choices, PackedRows y, IntConsumer meanwhile) {
    int parts = parts(new SortedRows(x, choices, y, sharding.groups(), new Range(0, x.count())));
    for (int part = 0; part < parts; part++) {
      SortedRows sorted =
          new SortedRows(x, choices, y, sharding.groups(), Range.share(x.count(), parts, part));
      Counts counts = sharding.exchangeCounts(comm, sorted);
      if (!counts.isEmpty()) {
        List<Tensor> ys =
            run(guests(sorted, counts, tiles -> meanwhile.accept(tiles * parts)), counts);
        for (int g = 0; g < ys.size(); g++) {
          sorted.deliver(
              new Range(sorted.byGroup().start(g), sorted.byGroup().end(g)), Span.of(ys.get(g)));
        }
      }
    }
  }

  /** A busy rank would else hold the batches of all. */
  private int parts(SortedRows all) {
    Counts counts = sharding.exchangeCounts(comm, all);
    long held =
        IntStream.of(sharding.groupsOf(comm.rank()))
            .mapToLong(
                g ->
                    (long) counts.total(g)
                        * (sharding.inputs(comm.rank(), g).count() + sharding.outputs(g)))
            .sum();
    return (int) (1 + comm.max(held) / space().rank.settings().get(Mc2Settings.BATCH_ELEMENTS));
  }

  private List<Tensor> guests(SortedRows sorted, Counts counts, IntConsumer meanwhile) {
    Workspace space = space();
    ExpertAssignment assignment = new ExpertAssignment(comm, counts, sharding.teams());
    ExpertExchange exchange = new ExpertExchange(comm, space);
    List<Tensor> xs =
        IntStream.of(sharding.groupsOf(comm.rank()))
            .mapToObj(
                g ->
                    Tensor.zeros(
                        space.type, counts.total(g), sharding.inputs(comm.rank(), g).count()))
            .toList();
    List<ExpertAssignment.Tile> tiles = assignment.tiles(sharding.tileRows(assignment, space));
    space.run(
        tiles,
        List.of(
            (tile, slot) -> {
              CompletableFuture<?> leaving = sharding.dispatch(exchange, tile, slot, sorted);
              meanwhile.accept(tiles.size());
              return leaving;
            },
            (tile, slot) -> {
              if (tile.expert() >= 0) {
                Tensor x = xs.get(tile.expert());
                int first = assignment.guests().start(tile.expert());
                ExpertExchange.forEach(
                    tile.guests().stream().map(rows -> rows.shifted(-first)).toList(),
                    exchange.arrived(tile, slot, Tensors.rowSize(x)),
                    ExpertExchange.into(x));
              }
              return TileLoop.DONE;
            }));
    return xs;
  }
}
