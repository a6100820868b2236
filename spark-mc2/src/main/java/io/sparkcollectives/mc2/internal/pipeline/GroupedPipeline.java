package io.sparkcollectives.mc2.internal.pipeline;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.memory.Span;
import io.sparkcollectives.internal.memory.Tensors;
import io.sparkcollectives.mc2.internal.device.Device;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Matmul and then allReduce, for each group: {@code y = Σ over ranks of (x · W + b)}. */
public final class GroupedPipeline implements AutoCloseable {
  private record Group(int k, int n, Device.MatMul product, @Nullable Span bias) {}

  private record Tile(Group group, int rows, Span x, Span y) {}

  private final Communicator comm;
  private final Workspace space;
  private final List<Group> groups = new ArrayList<>();

  public GroupedPipeline(Communicator comm, ElementType type) {
    this.comm = comm;
    this.space = new Workspace(comm, type);
  }

  /** Copies a weight (K, N) and a bias of N values. Closes the pipeline if that fails. */
  public void add(Tensor weight, @Nullable Tensor bias) {
    int[] shape = weight.shape();
    groups.add(
        space.orClose(
            () ->
                new Group(
                    shape[0],
                    shape[1],
                    space.prepare(weight),
                    bias == null ? null : Tensors.span(bias).copyAs(space.accumulator))));
  }

  public String engine() {
    return space.engine();
  }

  public void checkOpen() {
    space.checkOpen();
  }

  /** Each x is (rows, K) and each y (rows, N). */
  public void run(List<Tensor> xs, List<Tensor> ys) {
    long allRows = xs.stream().mapToLong(Tensors::rows).sum();
    List<Tile> tiles = new ArrayList<>();
    for (int g = 0; g < groups.size(); g++) {
      Group group = groups.get(g);
      int step = space.tileRows(allRows, group.n(), comm.size() == 1);
      int rows = group.n() == 0 ? 0 : Tensors.rows(xs.get(g));
      for (int from = 0, to; from < rows; from = to) {
        to = from + Math.min(step, rows - from);
        tiles.add(
            new Tile(
                group,
                to - from,
                Tensors.span(xs.get(g).slice(from, to)),
                Tensors.span(ys.get(g).slice(from, to))));
      }
    }
    space.run(tiles, List.of(this::multiplyAndReduce, this::store));
  }

  private CompletableFuture<?> multiplyAndReduce(Tile tile, int slot) {
    Group group = tile.group();
    Device.Buffer x = space.input(tile.rows(), group.k());
    Device.Buffer y = space.product(slot, tile.rows(), group.n());
    tile.x().copyTo(x.span());
    group.product().run(x, tile.rows(), y, 0);
    Tensor partial = Workspace.view(y, tile.rows(), group.n());
    Workspace.addToEachRow(partial, group.bias());
    return comm.size() == 1 ? TileLoop.DONE : comm.async().allReduce(partial, ReduceOp.SUM);
  }

  private CompletableFuture<?> store(Tile tile, int slot) {
    space
        .product(slot, tile.rows(), tile.group().n())
        .span()
        .copyTo(0, tile.y(), 0, tile.y().count());
    return TileLoop.DONE;
  }

  @Override
  public void close() {
    space.close();
  }
}
