package io.sparkcollectives.mc2.internal.gramian;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.Transfer;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.mc2.internal.arguments.Mc2Settings;
import io.sparkcollectives.mc2.internal.tiles.IntRange;
import io.sparkcollectives.mc2.internal.tiles.TileLoop;
import io.sparkcollectives.mc2.internal.tiles.TiledOperator;
import io.sparkcollectives.mc2.internal.tiles.Workspace;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Tensors;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Adds XᵀX of batch after batch to a matrix of which each rank keeps a band of rows.
 *
 * <p>A panel is the same few columns of every rank's band, so that allToAll can split the product
 * of two panels evenly. Each pair of panels is multiplied and summed once, and at the end allToAll
 * transposes the sums for the other side of the diagonal. So the result is exactly symmetric. The
 * ranks' products are added in an order that the caller gives, so that the bits need not depend on
 * which rank had which rows.
 */
public final class TiledGramian extends TiledOperator {
  private static final int PANEL_COLUMNS = 1024;

  private record PanelPair(int left, int right) {}

  private final BlockLayout bands;
  private final int panels;

  /** The columns that a panel takes from one band, with padding. */
  private final int strip;

  /** A panel's width: one strip from each rank. */
  private final int side;

  private final List<Span> band;
  private final List<PanelPair> tiles;

  public TiledGramian(Communicator comm, ElementType type, int columns) {
    super(comm, type);

    this.bands = BlockLayout.even(columns, comm.size());
    int forced = space.rank.settings().get(Mc2Settings.TILE_ROWS);
    int maxStrip = Math.max(1, (forced > 0 ? forced : PANEL_COLUMNS) / comm.size());
    this.panels = (bands.count(0) + maxStrip - 1) / maxStrip;
    this.strip = panels == 0 ? 0 : (bands.count(0) + panels - 1) / panels;
    this.side = strip * comm.size();
    this.band =
        Stream.generate(() -> Span.allocate(space.accumulator, columns))
            .limit(bands.count(comm.rank()))
            .toList();
    this.tiles =
        IntStream.range(0, panels)
            .boxed()
            .flatMap(i -> IntStream.range(i, panels).mapToObj(j -> new PanelPair(i, j)))
            .toList();
  }

  public int firstRow() {
    return bands.start(comm.rank());
  }

  /** A collective call. Returns this rank's rows of the sum so far. */
  public List<Span> band() {
    space.run(tiles, List.of(this::mirror, this::storeMirrored));
    return band;
  }

  /**
   * A collective call. Adds this rank's batch, which has any number of rows end to end.
   *
   * @param order all ranks, in the order in which their rows are summed
   */
  public void add(Span batch, int[] order) {
    Tensor rows = balanced(batch.asTensor(batch.count() / bands.total(), bands.total()), order);
    Optional<Device.CrossProduct> kernel = space.device().crossProduct();
    kernel.ifPresentOrElse(cross -> addInPlace(rows, order, cross), () -> addPrepared(rows, order));
  }

  private void addInPlace(Tensor rows, int[] order, Device.CrossProduct cross) {
    int count = Tensors.rows(rows);
    List<Device.Buffer> all =
        IntStream.range(0, panels)
            .mapToObj(j -> space.input("panel " + j, 0, count, side))
            .toList();
    IntStream.range(0, panels).forEach(j -> copyPanel(rows, j, all.get(j).span()));
    sum(
        order,
        (tile, slot) -> {
          long since = System.nanoTime();
          Device.Buffer product = space.product(slot, side, side);
          cross.run(all.get(tile.left()), all.get(tile.right()), count, side, product);
          space.rank.trace("matmul", "matmul", since);
          return TileLoop.DONE;
        });
  }

  private void sum(int[] order, TileLoop.Stage<PanelPair> multiply) {
    TileLoop.Stage<PanelPair> accumulate = (tile, slot) -> accumulate(tile, slot, order);
    space.run(tiles, List.of(multiply, TileLoop.afterMatMul(this::scatter), accumulate));
  }

  private void addPrepared(Tensor rows, int[] order) {
    List<Device.MatMul> rights =
        IntStream.range(0, panels).mapToObj(j -> space.prepare(panel(rows, j))).toList();
    Device.Buffer left = space.input(0, side, Tensors.rows(rows));
    TileLoop.Stage<PanelPair> multiply =
        (tile, slot) -> {
          if (tile.left() == tile.right()) {
            Span.of(Tensors.transposed(panel(rows, tile.left()))).copyTo(left.span());
          }
          rights.get(tile.right()).run(left, side, space.product(slot, side, side), 0);
          return TileLoop.DONE;
        };
    sum(order, multiply);
    rights.forEach(Device.MatMul::close);
  }

  /** Moves rows between ranks to even out their batches, unless these are nearly even. */
  private Tensor balanced(Tensor rows, int[] order) {
    int[] counts = comm.allGather(Tensor.of(new int[] {Tensors.rows(rows)})).toIntArray();
    BlockLayout current = BlockLayout.of(IntStream.of(order).map(rank -> counts[rank]).toArray());
    BlockLayout even = BlockLayout.even(current.total(), comm.size());
    if (IntStream.of(counts).allMatch(count -> count <= even.count(0) * 9L / 8)) {
      return rows;
    }
    int own = IntStream.of(order).boxed().toList().indexOf(comm.rank());
    IntRange held = IntRange.block(current, own);
    IntRange wanted = IntRange.block(even, own);
    Tensor result = Tensors.zerosLike(rows, wanted.count());
    List<Transfer> transfers = new ArrayList<>();
    for (int place = 0; place < order.length; place++) {
      IntRange out = held.within(IntRange.block(even, place)).shifted(-held.from());
      IntRange in = wanted.within(IntRange.block(current, place)).shifted(-wanted.from());
      if (out.count() > 0) {
        transfers.add(Transfer.send(rows.slice(out.from(), out.to()), order[place]));
      }
      if (in.count() > 0) {
        transfers.add(Transfer.receive(result.slice(in.from(), in.to()), order[place]));
      }
    }
    Rank.builtIn(comm).batchSendRecv(transfers);
    return result;
  }

  private IntRange columns(int panel, int rank) {
    int first = bands.start(rank) + panel * strip;
    return new IntRange(first, Math.min(bands.end(rank), first + strip));
  }

  private Tensor panel(Tensor rows, int panel) {
    Tensor values = Tensor.zeros(space.type, Tensors.rows(rows), side);
    copyPanel(rows, panel, Span.of(values));
    return values;
  }

  private void copyPanel(Tensor rows, int panel, Span target) {
    Span all = Span.of(rows);
    int count = Tensors.rows(rows);
    for (int rank = 0; rank < comm.size(); rank++) {
      IntRange own = columns(panel, rank);
      if (own.count() > 0) {
        Tensors.copyRows(
            all, own.from(), bands.total(), target, rank * strip, side, count, own.count());
      }
    }
  }

  private Tensor product(int slot) {
    return Workspace.view(space.product(slot, side, side), side, side);
  }

  private Tensor sums(int slot) {
    return product(slot).slice(comm.rank() * strip, (comm.rank() + 1) * strip);
  }

  /** One square of strip · strip values from each rank. */
  private Tensor mirrored(int slot) {
    return space.scratch("arrived", slot, space.accumulator, side, strip);
  }

  private CompletableFuture<?> scatter(PanelPair tile, int slot) {
    return comm.async().allToAllInto(product(slot), arrived(slot));
  }

  /** This rank's strip of each rank's product. */
  private Tensor arrived(int slot) {
    return space.scratch("arrived", slot, space.accumulator, side, side);
  }

  private CompletableFuture<?> accumulate(PanelPair tile, int slot, int[] order) {
    Span strips = Span.of(arrived(slot));
    int count = strip * side;
    Span sums = strips.slice(order[0] * count, count);
    for (int i = 1; i < order.length; i++) {
      Tensors.add(sums, strips.slice(order[i] * count, count));
    }
    forEachUpper(tile, sums, (inTile, inBand) -> Tensors.add(inBand, inTile));
    return TileLoop.DONE;
  }

  private CompletableFuture<?> mirror(PanelPair tile, int slot) {
    forEachUpper(tile, Span.of(sums(slot)), (inTile, inBand) -> inBand.copyTo(inTile));
    return comm.async().allToAllInto(Tensors.transposed(sums(slot)), mirrored(slot));
  }

  /** Pairs the pieces of this rank's sums with their places in its band, from the diagonal on. */
  private void forEachUpper(PanelPair tile, Span sums, BiConsumer<Span, Span> action) {
    for (int rank = 0; rank < comm.size(); rank++) {
      IntRange right = columns(tile.right(), rank);
      for (int row = 0; row < strip; row++) {
        int own = tile.left() * strip + row;
        IntRange upper =
            tile.left() == tile.right()
                ? right.within(new IntRange(firstRow() + own, bands.total()))
                : right;
        pair(sums, row * side + rank * strip + upper.from() - right.from(), own, upper, action);
      }
    }
  }

  private CompletableFuture<?> storeMirrored(PanelPair tile, int slot) {
    Span mirrored = Span.of(mirrored(slot));
    for (int rank = 0; rank < comm.size(); rank++) {
      IntRange left = columns(tile.left(), rank);
      for (int row = 0; row < strip; row++) {
        int own = tile.right() * strip + row;
        IntRange lower =
            tile.left() == tile.right() ? left.within(new IntRange(0, firstRow() + own)) : left;
        pair(mirrored, (rank * strip + row) * strip, own, lower, Span::copyTo);
      }
    }
    return TileLoop.DONE;
  }

  /** Applies the action to some values and their place in the band, unless they are padding. */
  private void pair(Span values, int at, int row, IntRange columns, BiConsumer<Span, Span> action) {
    if (row < band.size() && columns.count() > 0) {
      action.accept(
          values.slice(at, columns.count()), band.get(row).slice(columns.from(), columns.count()));
    }
  }
}
