package io.sparkcollectives.mc2.internal.fused;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Affine;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.blas.OperatorSpec;
import io.sparkcollectives.mc2.internal.tiles.TileLoop;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.mc2.internal.tiles.Workspace;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Matmul, reduceScatter among the tensor-parallel ranks, bias, and allToAll among the
 * expert-parallel ones. Unlike the public operator it lets each local expert have its own capacity.
 *
 * <p>A tile is the same few result rows of one local expert, for every destination p. Its product
 * is laid out [t][p][row][column], so that each collective finds its blocks side by side.
 */
public final class TiledBatchMatMulScatter extends TiledOperator {
  /** {@code products} has a column slice for each t if columns are scattered, and else one. */
  private record SlicedExpert(int k, List<Device.MatMul> products, @Nullable Span bias) {}

  private record ScatterTile(SlicedExpert expert, ExpertBatch batch, int first, int rows) {}

  /**
   * One local expert's work.
   *
   * @param x up to ep · capacity rows; the results of rows that it lacks are undefined
   * @param ys for each expert-parallel rank q, where the result of its expert goes
   */
  public record ExpertBatch(Tensor x, int capacity, List<Span> ys) {}

  private final Communicator experts;
  private final Communicator tensors;
  private final int ep;
  private final int tp;
  private final boolean scattersRows;
  private final int width;

  private final List<SlicedExpert> local = new ArrayList<>();

  /**
   * @param columns H, which tp must divide for shard type 0
   * @param given for each local expert a weight (M/tp, H) and a bias as wide as the result
   */
  public TiledBatchMatMulScatter(
      MeshGroups mesh, int shardType, ElementType type, int columns, List<Affine> given) {
    super(mesh.all(), type);
    this.experts = Rank.builtIn(mesh.experts());
    this.tensors = Rank.builtIn(mesh.tensors());
    this.ep = experts.size();
    this.tp = tensors.size();
    this.scattersRows = shardType == 1;
    this.width = scattersRows ? columns : columns / tp;
    var kind = OperatorSpec.OperatorKind.BATCH_MATMUL_REDUCE_SCATTER_ALL_TO_ALL;
    var groups = List.of(experts, tensors);
    if (!space.offer(
        new OperatorSpec(kind, groups, given, shardType, OperatorSpec.FusedActivation.NONE))) {
      given.forEach(this::add);
    }
  }

  private void add(Affine expert) {
    List<Device.MatMul> products =
        IntStream.range(0, scattersRows ? 1 : tp)
            .mapToObj(t -> space.prepare(columnSlice(expert.weight(), t)))
            .toList();
    local.add(new SlicedExpert(expert.k(), products, space.widened(expert.bias())));
  }

  private Tensor columnSlice(Tensor weight, int t) {
    int[] shape = weight.shape();
    if (shape[1] == width) {
      return weight;
    }
    Tensor slice = Tensor.zeros(weight.elementType(), shape[0], width);
    Tensors.copyRows(
        Span.of(weight), t * width, shape[1], Span.of(slice), 0, width, shape[0], width);
    return slice;
  }

  /** Whether all batches of a run must have the same capacity, as a vendor's operator asks. */
  public boolean needsOneCapacity() {
    return space.isTakenOver();
  }

  /** The columns of a result. */
  public int width() {
    return width;
  }

  /** The rows of a result. For shard type 1, tp must divide the capacity. */
  public int resultRows(int capacity) {
    return scattersRows ? capacity / tp : capacity;
  }

  /** {@code agree} may compare the ranks' arguments, and runs before anything is sent. */
  public void run(List<ExpertBatch> batches, Runnable agree) {
    if (space.isTakenOver()) {
      agree.run();
      runWhole(batches);
      return;
    }
    long allRows = batches.stream().mapToLong(batch -> (long) ep * batch.capacity()).sum();
    long left = allRows;
    int productWidth = scattersRows ? width : tp * width;
    List<ScatterTile> tiles = new ArrayList<>();
    for (int l = 0; l < local.size() && width > 0; l++) {
      int rows = resultRows(batches.get(l).capacity());
      for (int first = 0, count; first < rows; first += count) {
        int step = space.taperedRows(allRows, left, productWidth, ep * tp == 1);
        count = Math.min(Math.max(1, step / pieces()), rows - first);
        left -= (long) count * pieces();
        tiles.add(new ScatterTile(local.get(l), batches.get(l), first, count));
      }
    }
    run(
        tiles,
        allRows * productWidth,
        List.of(
            this::multiply,
            TileLoop.afterMatMul(this::scatter),
            TileLoop.early(this::exchange),
            TileLoop.early(this::store)),
        agree);
  }

  private void runWhole(List<ExpertBatch> batches) {
    int count = batches.size();
    int capacity = batches.get(0).capacity();
    Tensor x = Tensor.zeros(space.type, count, ep * capacity, Tensors.rowSize(batches.get(0).x()));
    Tensor y = Tensor.zeros(space.type, ep * count, resultRows(capacity), width);
    for (int l = 0; l < count; l++) {
      Span.of(batches.get(l).x()).copyTo(Span.of(x.slice(l, l + 1)));
    }
    space.runWhole(List.of(x), List.of(y));
    for (int e = 0; e < ep * count; e++) {
      Span.of(y.slice(e, e + 1)).copyTo(batches.get(e % count).ys().get(e / count));
    }
  }

  /** The number of separate row ranges of x that make up a tile. */
  private int pieces() {
    return scattersRows ? tp * ep : ep;
  }

  /** The ep rank of a block. This rank's block is last, so the others can be sent in one piece. */
  private int peer(int block) {
    return block == ep - 1 ? experts.rank() : block < experts.rank() ? block : block + 1;
  }

  private CompletableFuture<?> multiply(ScatterTile tile, int slot) {
    int k = tile.expert().k();
    int capacity = tile.batch().capacity();
    Device.Buffer x = space.input(slot, pieces() * tile.rows(), k);
    for (int piece = 0; piece < pieces(); piece++) {
      int from = peer(piece % ep) * capacity + piece / ep * resultRows(capacity) + tile.first();
      int present = Math.min(tile.rows(), Tensors.rows(tile.batch().x()) - from);
      if (present > 0) {
        Span.of(tile.batch().x()).copyTo(from * k, x.span(), piece * tile.rows() * k, present * k);
      }
    }
    int blockRows = ep * tile.rows();
    Device.Buffer y = space.product(slot, tp * blockRows, width);
    List<Device.MatMul> products = tile.expert().products();
    for (int t = 0; t < products.size(); t++) {
      products.get(t).run(x, pieces() * tile.rows(), y, t * blockRows * width);
    }
    return TileLoop.DONE;
  }

  private CompletableFuture<?> scatter(ScatterTile tile, int slot) {
    int rows = tp * ep * tile.rows();
    Tensor partial = Workspace.view(space.product(slot, rows, width), rows, width);
    if (tp > 1 && overlaps()) {
      return tensors.async().reduceScatterInto(partial, ReduceOp.SUM, ownBlock(tile, slot));
    } else if (tp > 1) {
      tensors.reduceScatterInto(partial, ReduceOp.SUM, ownBlock(tile, slot));
    }
    return TileLoop.DONE;
  }

  private Tensor ownBlock(ScatterTile tile, int slot) {
    int rows = ep * tile.rows();
    return Workspace.view(space.product(slot, tp * rows, width), tp * rows, width)
        .slice(tensors.rank() * rows, (tensors.rank() + 1) * rows);
  }

  /** The sums are complete here, so they are rounded now and travel on in their own type. */
  private CompletableFuture<?> exchange(ScatterTile tile, int slot) {
    Tensor sums = ownBlock(tile, slot);
    Workspace.addToEachRow(sums, tile.expert().bias());
    storeBlock(sums, ep - 1, tile);
    if (ep == 1) {
      return TileLoop.DONE;
    }
    int[] counts = new int[ep];
    Arrays.fill(counts, tile.rows());
    counts[experts.rank()] = 0;
    Tensor sent = sums.slice(0, (ep - 1) * tile.rows());
    if (space.type != space.accumulator) {
      Tensor rounded = space.scratch("rounded", slot, space.type, Tensors.rows(sent), width);
      Span.of(sent).copyTo(Span.of(rounded));
      sent = rounded;
    }
    if (overlaps()) {
      return experts.async().allToAllVInto(sent, counts, arrived(tile, slot), counts);
    }
    experts.allToAllVInto(sent, counts, arrived(tile, slot), counts);
    return TileLoop.DONE;
  }

  private Tensor arrived(ScatterTile tile, int slot) {
    return space.scratch("arrived", slot, space.type, (ep - 1) * tile.rows(), width);
  }

  private CompletableFuture<?> store(ScatterTile tile, int slot) {
    for (int block = 0; block < ep - 1; block++) {
      storeBlock(arrived(tile, slot), block, tile);
    }
    return TileLoop.DONE;
  }

  private void storeBlock(Tensor blocks, int block, ScatterTile tile) {
    int count = tile.rows() * width;
    Span.of(blocks)
        .copyTo(block * count, tile.batch().ys().get(peer(block)), tile.first() * width, count);
  }
}
