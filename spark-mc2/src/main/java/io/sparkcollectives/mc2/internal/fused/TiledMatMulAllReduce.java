package io.sparkcollectives.mc2.internal.fused;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.mc2.internal.tiles.PreparedLayer;
import io.sparkcollectives.mc2.internal.tiles.TileLoop;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.mc2.internal.tiles.Workspace;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Matmul and then allReduce, for each group: {@code y = Σ over ranks of (x · W + b)}. */
public final class TiledMatMulAllReduce extends TiledOperator {
  /** The smallest tile to scatter and gather. Below it, allReduce's fewer rounds matter more. */
  private static final int MIN_SCATTERED_ELEMENTS = 1 << 16;

  private record ReduceTile(PreparedLayer layer, int rows, Span x, Span y) {}

  private final List<PreparedLayer> layers;

  /** Whether each rank may round a part of the sums, which then travels on in half the bytes. */
  private final boolean roundsParts;

  /** {@code grouped} selects which of a vendor's two operators may take over. */
  public TiledMatMulAllReduce(Communicator comm, List<Affine> groups, boolean grouped) {
    super(comm, groups.get(0).type());
    var kind =
        grouped
            ? OperatorSpec.OperatorKind.GROUPED_MATMUL_ALL_REDUCE
            : OperatorSpec.OperatorKind.MATMUL_ALL_REDUCE;
    layers = prepare(new OperatorSpec(kind, comm, groups));
    // A view with a forced algorithm or plugged-in functions keeps the allReduce that they serve.
    roundsParts =
        space.type != space.accumulator && comm.size() > 1 && comm.equals(Rank.builtIn(comm));
  }

  /** Each x is (rows, K) and each y (rows, N). All ranks must describe their {@code call} alike. */
  public void run(List<Tensor> xs, List<Tensor> ys, String call) {
    Runnable agree = () -> Rank.checkAgreement(comm, call);
    if (space.isTakenOver()) {
      agree.run();
      space.runWhole(xs, ys);
      return;
    }
    long allRows = xs.stream().mapToLong(Tensors::rows).sum();
    long left = allRows;
    List<ReduceTile> tiles = new ArrayList<>();
    for (int g = 0; g < layers.size(); g++) {
      PreparedLayer layer = layers.get(g);
      int rows = layer.n() == 0 ? 0 : Tensors.rows(xs.get(g));
      for (int from = 0, to; from < rows; from = to) {
        int step = space.taperedRows(allRows, left - from, layer.n(), comm.size() == 1);
        to = from + Math.min(step, rows - from);
        Span x = Span.of(xs.get(g).slice(from, to));
        tiles.add(new ReduceTile(layer, to - from, x, Span.of(ys.get(g).slice(from, to))));
      }
      left -= Tensors.rows(xs.get(g));
    }
    run(
        tiles,
        ys.stream().mapToLong(Tensor::size).sum(),
        List.of(
            this::multiply,
            TileLoop.afterMatMul(this::reduce),
            roundsParts ? this::store : TileLoop.early(this::store)),
        agree);
  }

  private CompletableFuture<?> multiply(ReduceTile tile, int slot) {
    tile.layer()
        .product()
        .run(space.input(slot, tile.x()), tile.rows(), space.product(slot, tile.y()), 0);
    return TileLoop.DONE;
  }

  private CompletableFuture<?> reduce(ReduceTile tile, int slot) {
    Tensor partial = product(tile, slot);
    Workspace.addToEachRow(partial, tile.layer().bias());
    if (isScattered(tile)) {
      Span sums = Span.of(partial);
      if (overlaps()) {
        return comm.async().reduceScatterInto(sums.asTensor(), ReduceOp.SUM, ownPart(sums));
      }
      comm.reduceScatterInto(sums.asTensor(), ReduceOp.SUM, ownPart(sums));
    } else if (comm.size() > 1 && overlaps()) {
      return comm.async().allReduce(partial, ReduceOp.SUM);
    } else if (comm.size() > 1) {
      comm.allReduce(partial, ReduceOp.SUM);
    }
    return TileLoop.DONE;
  }

  private CompletableFuture<?> store(ReduceTile tile, int slot) {
    Span sums = Span.of(product(tile, slot));
    if (!isScattered(tile)) {
      sums.copyTo(tile.y());
      return TileLoop.DONE;
    }
    Tensor rounded = ownPart(tile.y());
    Span.of(ownPart(sums)).copyTo(Span.of(rounded));
    int[] counts = BlockLayout.even(sums.count(), comm.size()).counts();
    if (overlaps()) {
      return comm.async().allGatherVInto(rounded, counts, tile.y().asTensor());
    }
    comm.allGatherVInto(rounded, counts, tile.y().asTensor());
    return TileLoop.DONE;
  }

  private boolean isScattered(ReduceTile tile) {
    return roundsParts && tile.y().count() >= MIN_SCATTERED_ELEMENTS;
  }

  private Tensor ownPart(Span values) {
    BlockLayout parts = BlockLayout.even(values.count(), comm.size());
    return values.asTensor().slice(parts.start(comm.rank()), parts.end(comm.rank()));
  }

  private Tensor product(ReduceTile tile, int slot) {
    return Workspace.view(space.product(slot, tile.y()), tile.rows(), tile.layer().n());
  }
}
