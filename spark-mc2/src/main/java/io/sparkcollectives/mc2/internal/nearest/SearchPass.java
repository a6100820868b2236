package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.mc2.internal.arguments.Mc2Settings;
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
final class SearchPass implements AutoCloseable {
  /** The memory for one place in a query's result, with its lower bound and its candidates. */
  static final int BYTES_PER_MATCH =
      2 * TopKHeaps.ENTRY_BYTES + Candidates.PER_MATCH * Candidates.BYTES;

  /** A tile of products, and the weight that it comes from, should stay in a core's cache. */
  private static final int TILE_ROWS = 128;

  private static final int TILE_COLUMNS = 960;

  /** The rows per tile on an accelerator, where each call is costly. */
  private static final int ACCELERATOR_ROWS = 1024;

  /** The most elements of either operand, which matters for very long vectors. */
  private static final int MAX_ELEMENTS = 1 << 22;

  /** Scoring one pair costs about as much as bfloat16 saves on this many pairs. */
  private static final int PAIRS_PER_SCORE = 100;

  private record SearchTile(QueryBlock block, int from, int to) {}

  private final Rank rank;
  private final SearchContext context;
  private final ScoreBounds bounds;
  private final Candidates candidates;
  private final Device device;
  private final int rows;
  private final List<QueryBlock> blocks = new ArrayList<>();
  private final List<Device.Buffer> inputs = new ArrayList<>();
  private final List<Device.Buffer> products = new ArrayList<>();
  private long pairs;

  private SearchPass(Rank rank, SearchContext context, ScoreBounds bounds, Candidates candidates) {
    this.candidates = candidates;
    this.rank = rank;
    this.context = context;
    this.bounds = bounds;
    this.device = context.device();
    int forced = rank.settings().get(Mc2Settings.TILE_ROWS);
    int defaultRows = device.kind() == Device.Hardware.ACCELERATOR ? ACCELERATOR_ROWS : TILE_ROWS;
    this.rows =
        forced > 0 ? forced : Math.max(1, Math.min(defaultRows, MAX_ELEMENTS / bounds.depth()));
  }

  /** Offers {@code best} every item that may belong there. No page may be empty. */
  static void run(
      Rank rank,
      SearchSpec spec,
      SearchContext context,
      List<Supplier<VectorPage>> pages,
      List<PageVector> queries,
      TopKHeaps best) {
    if (queries.isEmpty() || pages.isEmpty()) {
      return;
    }
    int width = pages.get(0).get().width();
    queries.forEach(query -> spec.checkWidths(query.width, width));
    int[] order = scattered(pages.size());
    ScoreBounds bounds = context.bounds(pages);
    for (int next = 0; next < order.length; ) {
      Candidates candidates = new Candidates(spec, bounds, pages, queries, best);
      try (SearchPass pass = new SearchPass(rank, context, bounds, candidates)) {
        pass.prepare(queries.size());
        do {
          VectorPage page = pages.get(order[next]).get();
          spec.checkWidths(width, page.width());
          pass.search(page, order[next++]);
          pass.judgePrecision();
        } while (next < order.length && pass.device.inputType() == context.device().inputType());
        candidates.score();
        pass.judgePrecision();
      }
    }
  }

  static int roundUp(int count, int unit) {
    return (count + unit - 1) / unit * unit;
  }

  /**
   * Returns all numbers below {@code count}, in steps of the golden ratio. If sorted items came in
   * their own order, each could be better than the last, and all would be scored.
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
    int maxColumns = Math.max(1, Math.min(TILE_COLUMNS, MAX_ELEMENTS / bounds.depth()));
    int count = (queries + maxColumns - 1) / maxColumns;
    int each = Math.min(maxColumns, roundUp((queries + count - 1) / count, QueryBlock.COLUMN_UNIT));
    for (int first = 0; first < queries; first += each) {
      blocks.add(
          new QueryBlock(bounds, device, rows, candidates, first, Math.min(each, queries - first)));
    }
    for (int slot = 0; slot <= device.lag(); slot++) {
      inputs.add(device.allocate(device.inputType(), rows * bounds.depth()));
      products.add(device.allocate(ElementType.FLOAT32, rows * blocks.get(0).columns));
    }
  }

  private void search(VectorPage page, int number) {
    ScoreBounds.Items items = context.rounded(bounds, page, device.inputType());
    int depth = bounds.depth();
    int[] order = scattered((page.count() + rows - 1) / rows);
    List<SearchTile> tiles = new ArrayList<>();
    for (QueryBlock block : blocks) {
      for (int tile : order) {
        tiles.add(new SearchTile(block, tile * rows, Math.min(page.count(), (tile + 1) * rows)));
      }
      pairs += (long) page.count() * block.columns;
    }
    TileLoop.Stage<SearchTile> multiply =
        (tile, slot) -> {
          int count = tile.to() - tile.from();
          items.values.copyTo(tile.from() * depth, inputs.get(slot).span(), 0, count * depth);
          // Padding rows are never read. They keep the number of matmul shapes small.
          int padded = Math.min(rows, roundUp(count, 32));
          tile.block().product.run(inputs.get(slot), padded, products.get(slot), 0);
          return TileLoop.DONE;
        };
    TileLoop.Stage<SearchTile> scan =
        (tile, slot) -> {
          FloatBuffer values = (FloatBuffer) products.get(slot).span().buffer();
          tile.block().scan(values, number, items, tile.from(), tile.to());
          candidates.makeRoom();
          return TileLoop.DONE;
        };
    TileLoop.run(rank, tiles, List.of(multiply, TileLoop.afterMatMul(scan)), device.lag());
  }

  /** Switches to float32 if bfloat16 leaves too many pairs to score. */
  private void judgePrecision() {
    if (candidates.excess() > pairs / PAIRS_PER_SCORE) {
      context.refine();
    }
  }

  /** Closes the buffers first, since closing one waits for its matmuls. */
  @Override
  public void close() {
    inputs.forEach(Device.Buffer::close);
    products.forEach(Device.Buffer::close);
    blocks.forEach(QueryBlock::close);
  }
}
