package io.sparkcollectives.mc2.internal.search;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.mc2.internal.tiles.TileLoop;
import io.sparkcollectives.spi.Rank;
import java.math.BigInteger;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/**
 * One pass of a batch of queries over pages of items. The queries are the matmul's weights and the
 * items stream past them, so a page is needed only while it is read.
 */
final class Pass implements AutoCloseable {
  /** What each place in a query's result takes: itself, its lower bound and its candidates. */
  static final int BYTES_PER_MATCH = 2 * Best.ENTRY_BYTES + Candidates.PER_MATCH * Candidates.BYTES;

  /** A tile of products, and the weight that it comes from, should stay in a core's cache. */
  private static final int TILE_ROWS = 128;

  private static final int TILE_COLUMNS = 960;

  /** An accelerator wants few calls. */
  private static final int ACCELERATOR_ROWS = 1024;

  /** Of either operand, for very long vectors. */
  private static final int MOST_ELEMENTS = 1 << 22;

  /** Scoring a pair takes about as long as float32 takes more than bfloat16 for so many. */
  private static final int PAIRS_PER_SCORE = 100;

  private record Tile(QueryBlock block, int from, int to) {}

  private final Rank rank;
  private final Index index;
  private final Screen screen;
  private final Candidates candidates;
  private final Device device;
  private final int rows;
  private final List<QueryBlock> blocks = new ArrayList<>();
  private final List<Device.Buffer> inputs = new ArrayList<>();
  private final List<Device.Buffer> products = new ArrayList<>();
  private long pairs;

  private Pass(Rank rank, Index index, Screen screen, Candidates candidates) {
    this.candidates = candidates;
    this.rank = rank;
    this.index = index;
    this.screen = screen;
    this.device = index.device();
    int forced = rank.settings().get(Mc2Settings.TILE_ROWS);
    int usual = device.kind() == Device.Kind.ACCELERATOR ? ACCELERATOR_ROWS : TILE_ROWS;
    this.rows = forced > 0 ? forced : Math.max(1, Math.min(usual, MOST_ELEMENTS / screen.depth()));
  }

  /** Offers {@code best} every item that may belong there. No page is empty. */
  static void run(
      Rank rank,
      Goal goal,
      Index index,
      List<Supplier<Page>> pages,
      List<Vector> queries,
      Best best) {
    if (queries.isEmpty() || pages.isEmpty()) {
      return;
    }
    int width = pages.get(0).get().width();
    queries.forEach(query -> goal.checkWidths(query.width, width));
    int[] order = scattered(pages.size());
    Screen screen = index.screen(pages);
    for (int next = 0; next < order.length; ) {
      Candidates candidates = new Candidates(goal, screen, pages, queries, best);
      try (Pass pass = new Pass(rank, index, screen, candidates)) {
        pass.prepare(queries.size());
        do {
          Page page = pages.get(order[next]).get();
          goal.checkWidths(width, page.width());
          pass.search(page, order[next++]);
          pass.judgePrecision();
        } while (next < order.length && pass.device.inputType() == index.device().inputType());
        candidates.score();
        pass.judgePrecision();
      }
    }
  }

  static int roundUp(int count, int unit) {
    return (count + unit - 1) / unit * unit;
  }

  /**
   * All numbers below {@code count}, in steps of the golden ratio. In their own order, sorted items
   * would each be better than the last, and all be scored.
   */
  private static int[] scattered(int count) {
    long step = Math.round(count * 0.618);
    while (!BigInteger.valueOf(step).gcd(BigInteger.valueOf(count)).equals(BigInteger.ONE)) {
      step++;
    }
    long coprime = step;
    return IntStream.range(0, count).map(i -> (int) (i * coprime % count)).toArray();
  }

  private void prepare(int queries) {
    int most = Math.max(1, Math.min(TILE_COLUMNS, MOST_ELEMENTS / screen.depth()));
    int count = (queries + most - 1) / most;
    int each = Math.min(most, roundUp((queries + count - 1) / count, QueryBlock.COLUMN_UNIT));
    for (int first = 0; first < queries; first += each) {
      blocks.add(
          new QueryBlock(screen, device, rows, candidates, first, Math.min(each, queries - first)));
    }
    for (int slot = 0; slot <= device.lag(); slot++) {
      inputs.add(device.allocate(device.inputType(), rows * screen.depth()));
      products.add(device.allocate(ElementType.FLOAT32, rows * blocks.get(0).columns));
    }
  }

  private void search(Page page, int number) {
    Screen.Items items = index.rounded(screen, page, device.inputType());
    int depth = screen.depth();
    int[] order = scattered((page.count() + rows - 1) / rows);
    List<Tile> tiles = new ArrayList<>();
    for (QueryBlock block : blocks) {
      for (int tile : order) {
        tiles.add(new Tile(block, tile * rows, Math.min(page.count(), (tile + 1) * rows)));
      }
      pairs += (long) page.count() * block.columns;
    }
    TileLoop.Stage<Tile> multiply =
        (tile, slot) -> {
          int count = tile.to() - tile.from();
          items.values.copyTo(tile.from() * depth, inputs.get(slot).span(), 0, count * depth);
          // The rows beyond the page's end are not read. They keep the shapes few.
          int padded = Math.min(rows, roundUp(count, 32));
          tile.block().product.run(inputs.get(slot), padded, products.get(slot), 0);
          return TileLoop.DONE;
        };
    TileLoop.Stage<Tile> scan =
        (tile, slot) -> {
          FloatBuffer values = (FloatBuffer) products.get(slot).span().buffer();
          tile.block().scan(values, number, items, tile.from(), tile.to());
          candidates.makeRoom();
          return TileLoop.DONE;
        };
    TileLoop.run(rank, tiles, List.of(multiply, TileLoop.afterMatMul(scan)), device.lag());
  }

  private void judgePrecision() {
    if (candidates.excess() > pairs / PAIRS_PER_SCORE) {
      index.refine();
    }
  }

  /** The buffers go first, since closing one waits for its matmuls. */
  @Override
  public void close() {
    inputs.forEach(Device.Buffer::close);
    products.forEach(Device.Buffer::close);
    blocks.forEach(QueryBlock::close);
  }
}
