package io.sparkcollectives.mc2.internal.nearest;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.Device;
import io.sparkcollectives.mc2.internal.arguments.Mc2Settings;
import io.sparkcollectives.mc2.internal.tiles.TileLoop;
import io.sparkcollectives.spi.Rank;
import java.math.BigInteger;
import java.nio.FloatBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/**
 * One pass of a batch of queries over pages of items. The queries are the matmul's weights and the
 * items stream past them, so a page is needed only while it is read.
 */
final class SearchPass implements AutoCloseable {
  /** The memory for one place in a query's result, with its lower bound and its candidates. */
  static final int BYTES_PER_MATCH =
      TopKHeaps.ENTRY_BYTES + Double.BYTES + Candidates.PER_MATCH * Candidates.BYTES;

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
  private final SearchJob job;
  private final Candidates candidates;
  private final Device device;
  private final int rows;
  private final List<QueryBlock> blocks = new ArrayList<>();
  private final List<Device.Buffer> inputs = new ArrayList<>();
  private final List<Device.Buffer> products = new ArrayList<>();
  private long pairs;

  private SearchPass(Rank rank, SearchContext context, ScoreBounds bounds, SearchJob job) {
    this.job = job;
    this.candidates = new Candidates(job, bounds);
    this.rank = rank;
    this.context = context;
    this.bounds = bounds;
    this.device = context.device();
    int forced = rank.settings().get(Mc2Settings.TILE_ROWS);
    int defaultRows = device.kind() == Device.Hardware.ACCELERATOR ? ACCELERATOR_ROWS : TILE_ROWS;
    this.rows =
        forced > 0 ? forced : Math.max(1, Math.min(defaultRows, MAX_ELEMENTS / bounds.depth()));
  }

  /** Offers the job's result every item that may belong there. */
  static void run(Rank rank, SearchContext context, ScoreBounds bounds, SearchJob job) {
    int[] order = scattered(job.pages().size());
    for (int next = 0; next < order.length && !job.best().isOverfull(); ) {
      try (SearchPass pass = new SearchPass(rank, context, bounds, job)) {
        pass.prepare(job.queries().size());
        do {
          VectorPage page = job.pages().get(order[next]).get();
          job.spec().checkWidths(job.queries().get(0).width, page.width());
          pass.search(page, order[next++]);
          pass.judgePrecision();
        } while (next < order.length
            && !job.best().isOverfull()
            && pass.device.inputType() == context.device().inputType());
        pass.candidates.score();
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
      List<PageVector> own = job.queries().subList(first, Math.min(queries, first + each));
      long earliest =
          Collections.min(
                  own, Comparator.comparingLong(query -> job.spec().conditions().place(query.id)))
              .id;
      blocks.add(new QueryBlock(bounds, device, rows, candidates, first, own.size(), earliest));
    }
    for (int slot = 0; slot <= device.lag(); slot++) {
      inputs.add(device.allocate(device.inputType(), rows * bounds.depth()));
      products.add(device.allocate(ElementType.FLOAT32, rows * blocks.get(0).columns));
    }
  }

  private void search(VectorPage page, int number) {
    int depth = bounds.depth();
    int[] order = scattered((page.count() + rows - 1) / rows);
    List<SearchTile> tiles = new ArrayList<>();
    for (QueryBlock block : blocks) {
      for (int tile : order) {
        int to = Math.min(page.count(), (tile + 1) * rows);
        if (job.spec().conditions().follows(page.first() + to - 1, block.earliest)) {
          tiles.add(new SearchTile(block, tile * rows, to));
          pairs += (long) (to - tile * rows) * block.columns;
        }
      }
    }
    if (tiles.isEmpty()) {
      return;
    }
    ScoreBounds.Items items = context.rounded(bounds, page, device.inputType());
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
          if (!job.best().isOverfull()) {
            tile.block().scan(values, page, number, items, tile.from(), tile.to());
            candidates.makeRoom();
          }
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
