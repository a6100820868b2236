package io.sparkcollectives.mc2.internal.tiles;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Matmul and then allReduce, for each group: {@code y = Σ over ranks of (x · W + b)}. */
public final class TiledMatMulAllReduce extends TiledOperator {
  private record Tile(Layer layer, int rows, Span x, Span y) {}

  private final Communicator comm;
  private final List<Layer> layers;

  private TiledMatMulAllReduce(OperatorSpec.Kind kind, Communicator comm, List<Affine> groups) {
    super(comm, groups.get(0).type());
    this.comm = comm;
    this.layers =
        space.offer(new OperatorSpec(kind, comm, groups))
            ? List.of()
            : groups.stream().map(space::prepare).toList();
  }

  public static TiledMatMulAllReduce of(Communicator comm, List<Affine> groups) {
    return new TiledMatMulAllReduce(OperatorSpec.Kind.GROUPED_MATMUL_ALL_REDUCE, comm, groups);
  }

  public static TiledMatMulAllReduce single(Communicator comm, Affine only) {
    return new TiledMatMulAllReduce(OperatorSpec.Kind.MATMUL_ALL_REDUCE, comm, List.of(only));
  }

  /** Each x is (rows, K) and each y (rows, N). */
  public void run(List<Tensor> xs, List<Tensor> ys) {
    if (space.isTakenOver()) {
      space.runWhole(xs, ys);
      return;
    }
    long allRows = xs.stream().mapToLong(Tensors::rows).sum();
    long left = allRows;
    List<Tile> tiles = new ArrayList<>();
    for (int g = 0; g < layers.size(); g++) {
      Layer layer = layers.get(g);
      int rows = layer.n() == 0 ? 0 : Tensors.rows(xs.get(g));
      for (int from = 0, to; from < rows; from = to) {
        int step = space.taperedRows(allRows, left - from, layer.n(), comm.size() == 1);
        to = from + Math.min(step, rows - from);
        tiles.add(
            new Tile(
                layer,
                to - from,
                Span.of(xs.get(g).slice(from, to)),
                Span.of(ys.get(g).slice(from, to))));
      }
      left -= Tensors.rows(xs.get(g));
    }
    space.run(
        tiles,
        List.of(this::multiply, TileLoop.afterMatMul(this::reduce), TileLoop.early(this::store)));
  }

  private CompletableFuture<?> multiply(Tile tile, int slot) {
    space.multiply(slot, tile.x(), tile.rows(), tile.layer());
    return TileLoop.DONE;
  }

  private CompletableFuture<?> reduce(Tile tile, int slot) {
    Tensor partial = space.finishProduct(slot, tile.rows(), tile.layer());
    return comm.size() == 1 ? TileLoop.DONE : comm.async().allReduce(partial, ReduceOp.SUM);
  }

  private CompletableFuture<?> store(Tile tile, int slot) {
    space
        .product(slot, tile.rows(), tile.layer().n())
        .span()
        .copyTo(0, tile.y(), 0, tile.y().count());
    return TileLoop.DONE;
  }
}
