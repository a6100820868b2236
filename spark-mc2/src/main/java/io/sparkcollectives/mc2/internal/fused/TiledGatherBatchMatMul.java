package io.sparkcollectives.mc2.internal.fused;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.mc2.internal.tiles.ActivationKernel;
import io.sparkcollectives.mc2.internal.tiles.PreparedLayer;
import io.sparkcollectives.mc2.internal.tiles.TileLoop;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * allToAll among the expert-parallel ranks, allGather among the tensor-parallel ones, matmul, bias
 * and activation. A tile is the same few rows that every rank has for one local expert, and arrives
 * laid out [t][p][row][column].
 */
public final class TiledGatherBatchMatMul extends TiledOperator {
  /** One run's input, and the outputs to fill. */
  private record RunTensors(
      Tensor x, Tensor y, @Nullable Tensor gathered, @Nullable Tensor preActivation) {
    int rows() {
      return x.shape()[1];
    }

    int width() {
      return x.shape()[2];
    }
  }

  private record GatherTile(RunTensors call, int expert, int first, int rows) {}

  private final Communicator experts;
  private final Communicator tensors;
  private final int ep;
  private final int tp;
  private final boolean gathersRows;
  private final ActivationKernel kernel;
  private final List<PreparedLayer> layers;

  public TiledGatherBatchMatMul(
      MeshGroups mesh,
      int shardType,
      OperatorSpec.FusedActivation activation,
      ElementType type,
      List<Affine> given) {
    super(mesh.all(), type);
    experts = Rank.builtIn(mesh.experts());
    tensors = Rank.builtIn(mesh.tensors());
    ep = experts.size();
    tp = tensors.size();
    gathersRows = shardType == 1;
    kernel = new ActivationKernel(activation);
    var kind = OperatorSpec.OperatorKind.ALL_TO_ALL_ALL_GATHER_BATCH_MATMUL;
    var groups = List.of(mesh.experts(), mesh.tensors());
    layers = prepare(new OperatorSpec(kind, groups, given, shardType, activation));
  }

  public void run(Tensor x, Tensor y, @Nullable Tensor gathered, @Nullable Tensor preActivation) {
    if (space.isTakenOver()) {
      space.runWhole(List.of(x), Arrays.asList(y, gathered, preActivation));
      return;
    }
    RunTensors call = new RunTensors(x, y, gathered, preActivation);
    long allRows = (long) layers.size() * pieces() * call.rows();
    int step = Math.max(1, space.tileRows(allRows, tp * call.width(), ep * tp == 1) / pieces());
    List<GatherTile> tiles = new ArrayList<>();
    for (int l = 0; l < layers.size(); l++) {
      for (int first = 0, count; first < call.rows(); first += count) {
        count = Math.min(step, call.rows() - first);
        tiles.add(new GatherTile(call, l, first, count));
      }
    }
    space.run(
        tiles,
        List.of(this::exchange, this::gather, this::multiply, TileLoop.afterMatMul(this::store)));
  }

  /** The number of separate row ranges of y that make up a tile. */
  private int pieces() {
    return gathersRows ? tp * ep : ep;
  }

  private Tensor arrived(GatherTile tile, int slot) {
    return space.scratch("arrived", slot, space.type, tp * ep * tile.rows(), tile.call().width());
  }

  private Tensor ownBlock(GatherTile tile, int slot) {
    int t = tensors.rank();
    return arrived(tile, slot).slice(t * ep * tile.rows(), (t + 1) * ep * tile.rows());
  }

  private CompletableFuture<?> exchange(GatherTile tile, int slot) {
    RunTensors call = tile.call();
    int count = tile.rows() * call.width();
    Tensor leaving =
        ep == 1
            ? ownBlock(tile, slot)
            : space.scratch("leaving", slot, space.type, ep * tile.rows(), call.width());
    for (int q = 0; q < ep; q++) {
      int row = (q * layers.size() + tile.expert()) * call.rows() + tile.first();
      Span.of(call.x()).copyTo(row * call.width(), Span.of(leaving), q * count, count);
    }
    return ep == 1 ? TileLoop.DONE : experts.async().allToAllInto(leaving, ownBlock(tile, slot));
  }

  private CompletableFuture<?> gather(GatherTile tile, int slot) {
    return tp == 1
        ? TileLoop.DONE
        : tensors.async().allGatherInto(ownBlock(tile, slot), arrived(tile, slot));
  }

  private CompletableFuture<?> multiply(GatherTile tile, int slot) {
    PreparedLayer layer = layers.get(tile.expert());
    int rows = pieces() * tile.rows();
    int width = tile.call().width();
    Span arrived = Span.of(arrived(tile, slot));
    Device.Buffer x = space.input(slot, rows, layer.k());
    for (int t = 0; t < (gathersRows ? 1 : tp); t++) {
      Tensors.copyRows(
          arrived, t * rows * width, width, x.span(), t * width, layer.k(), rows, width);
    }
    scatterRows(tile, x.span(), tile.call().gathered(), Span::copyTo);
    space.multiply(x, rows, layer, slot);
    return TileLoop.DONE;
  }

  private CompletableFuture<?> store(GatherTile tile, int slot) {
    Span product =
        Span.of(space.finishProduct(slot, pieces() * tile.rows(), layers.get(tile.expert())));
    scatterRows(tile, product, tile.call().preActivation(), Span::copyTo);
    scatterRows(tile, product, tile.call().y(), (from, to) -> kernel.apply(from, null, to));
    return TileLoop.DONE;
  }

  /** Copies each piece of a tile to its rows in an output of shape (L, ep·C, width). */
  private void scatterRows(
      GatherTile tile, Span source, @Nullable Tensor output, BiConsumer<Span, Span> copy) {
    if (output == null) {
      return;
    }
    int[] shape = output.shape();
    int count = tile.rows() * shape[2];
    for (int piece = 0; piece < pieces(); piece++) {
      int row =
          tile.expert() * shape[1]
              + piece % ep * (shape[1] / ep)
              + piece / ep * tile.call().rows()
              + tile.first();
      copy.accept(source.slice(piece * count, count), Span.of(output).slice(row * shape[2], count));
    }
  }
}
