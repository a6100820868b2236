package io.sparkcollectives.ml.internal.rows;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;
import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.TaskStore;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/**
 * One rank's share of the training rows. Columns that no sparse row uses are left out and the rest
 * numbered anew, so that hashed features cost only what they hold.
 */
public final class Rows implements Iterable<Block>, AutoCloseable {
  private final Communicator comm;
  private final Rank rank;
  private final Input input;
  private final int givenWidth;
  private final List<TaskStore<Object>> blocks = new ArrayList<>();
  private final BitSet used = new BitSet();
  private final long count;
  private final long entries;
  private final Products products;
  private int width;
  private boolean hasDense;
  private long ownRows;
  private long ownEntries;
  private @Nullable Moments moments;

  /** A collective call, which reads all rows. */
  public Rows(Communicator comm, Iterator<InternalRow> all, Input input) {
    this.comm = comm;
    this.rank = Rank.of(comm);
    this.input = input;
    // Reading may move rows between the ranks, so it ends before they make any other call.
    int ownWidth = -1;
    if (all.hasNext()) {
      InternalRow first = all.next().copy();
      ownWidth = input.features().length(first, 0);
      require(
          ownWidth > 0,
          "Column '%s' holds vectors of length 0; expected at least one feature.",
          input.features().name());
      new RowReader(input, ownWidth, this::keep).readAll(concat(singletonIterator(first), all));
    }
    this.givenWidth = (int) comm.max((long) ownWidth);
    require(givenWidth >= 0, "The dataset has no rows; expected at least one.");
    require(
        ownWidth < 0 || ownWidth == givenWidth,
        "Column '%s' holds vectors of length %d and of length %d; expected one length.",
        input.features().name(),
        ownWidth,
        givenWidth);
    this.width = givenWidth;
    this.count = comm.sum(ownRows);
    this.entries = comm.sum(ownEntries);
    require(
        count > 0,
        "The weight column '%s' holds only zeros; expected a row with a positive weight.",
        input.weight());
    if (input.use() != Input.Use.COMPONENTS && comm.max(hasDense ? 1L : 0L) == 0) {
      leaveOutUnused();
    }
    this.products = new Products(rank, ownEntries);
  }

  private void keep(Block block) {
    rank.checkAlive();
    blocks.add(new TaskStore<>(block.arrays()));
    hasDense |= block.isDense();
    ownRows += block.rows();
    ownEntries += block.values().length;
    for (int column : block.columns()) {
      used.set(column);
    }
  }

  private void leaveOutUnused() {
    // One column always stays, so that no product is empty.
    used.set(0);
    long[] words = Arrays.copyOf(used.toLongArray(), (int) ((width + 63L) / 64));
    comm.allReduce(Tensor.of(words), ReduceOp.BOR);
    used.or(BitSet.valueOf(words));
    width = used.cardinality();
    if (width == givenWidth) {
      return;
    }
    int[] before = new int[words.length];
    for (int word = 1; word < words.length; word++) {
      before[word] = before[word - 1] + Long.bitCount(words[word - 1]);
    }
    blocks.replaceAll(
        kept -> {
          Block old = Block.of(givenWidth, kept.read());
          kept.drop();
          int[] columns = new int[old.columns().length];
          for (int i = 0; i < columns.length; i++) {
            int column = old.columns()[i];
            columns[i] =
                before[column >> 6] + Long.bitCount(words[column >> 6] & ((1L << column) - 1));
          }
          return new TaskStore<>(
              new Block(width, old.labels(), old.weights(), old.starts(), columns, old.values())
                  .arrays());
        });
  }

  @Override
  public Iterator<Block> iterator() {
    return transform(
        blocks.iterator(),
        kept -> {
          rank.checkAlive();
          return Block.of(width, kept.read());
        });
  }

  public Communicator comm() {
    return comm;
  }

  public Input input() {
    return input;
  }

  /** Of the blocks. */
  public int width() {
    return width;
  }

  /** The user's number of each of the blocks' columns. */
  public Columns columns() {
    return new Columns(givenWidth, width == givenWidth ? null : used);
  }

  /** Of all ranks. */
  public long count() {
    return count;
  }

  /** The values that all ranks store. */
  public long entries() {
    return entries;
  }

  public Products products() {
    return products;
  }

  /** A collective call the first time. */
  public Moments moments() {
    if (moments == null) {
      reserve(5.0 * width, "The statistics of its columns");
      moments = new Moments(this);
    }
    return moments;
  }

  /** Refuses work whose arrays of so many doubles the heap cannot hold. */
  public void reserve(double doubles, String what) {
    rank.reserveHeap(
        (long) (Double.BYTES * doubles),
        String.format(
            Locale.ROOT,
            "Column '%s' has %,d features in use. %s",
            input.features().name(),
            width,
            what),
        "use fewer features");
  }

  /** The length of an array with so many values for each column, and for a few more. */
  public int lengthFor(int perColumn, String what) {
    require(
        (width + 2L) * perColumn < Integer.MAX_VALUE - 8,
        "%,d %s of %,d features are too many; expected under 2^31 values.",
        perColumn,
        what,
        width);
    return width * perColumn;
  }

  /** Sends rank 0's line to the driver. */
  public void log(String line) {
    if (comm.rank() == 0) {
      rank.log(line);
    }
  }

  @Override
  public void close() {
    products.close();
  }
}
