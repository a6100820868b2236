package io.sparkcollectives.ml.internal.rows;

import static com.google.common.collect.Iterators.transform;
import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.blas.Covariance;
import io.sparkcollectives.internal.gang.TaskStore;
import io.sparkcollectives.spi.Rank;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.spark.sql.catalyst.InternalRow;
import org.jspecify.annotations.Nullable;

/**
 * One rank's share of the training rows, cached as blocks in Spark's storage. If all rows are
 * sparse, unused columns are dropped and the rest renumbered, so hashed features cost only what
 * they hold.
 */
public final class Rows implements Iterable<RowBlock>, AutoCloseable {
  private final Communicator comm;
  private final Rank rank;
  private final TrainingColumns columns;
  private final int inputWidth;
  private final List<TaskStore<Object>> blocks = new ArrayList<>();
  private final BitSet used = new BitSet();
  private final RowTotals totals = new RowTotals();
  private final RowProducts products;
  private int width;
  private boolean hasDense;
  private boolean isLastFit;
  private Covariance.@Nullable Moments moments;

  /** A collective call. Reads and checks the rows that {@link TrainingColumns#select} gave. */
  public Rows(Communicator comm, Iterator<InternalRow> share, TrainingColumns columns) {
    this.comm = comm;
    this.rank = Rank.of(comm);
    this.columns = columns;
    // Reading moves rows between the ranks, so it must end before any other collective call.
    int ownWidth = columns.rules().read(share, columns, this::store);
    this.inputWidth = (int) comm.max((long) ownWidth);
    require(inputWidth >= 0, "The dataset has no rows; expected at least one.");
    if (ownWidth >= 0) {
      columns.features().checkLength(ownWidth, inputWidth, () -> "as in other rows");
    }
    this.width = inputWidth;
    long ownEntries = totals.entries();
    totals.combine(comm);
    require(
        totals.count() > 0 || totals.heldOutCount() == 0,
        "The validation column '%s' holds out every row; expected some to train on.",
        columns.rules().validationColumn());
    require(
        totals.weight() > 0,
        "The weight column '%s' holds only zeros; expected a row with a positive weight.",
        columns.weight());
    if (!columns.rules().keepsUnusedColumns() && comm.max(hasDense ? 1L : 0L) == 0) {
      dropUnusedColumns();
    } else {
      used.set(0, width);
    }
    this.products = new RowProducts(rank, ownEntries);
  }

  private void store(RowBlock block) {
    rank.checkAlive();
    blocks.add(new TaskStore<>(block.arrays()));
    hasDense |= block.isDense();
    totals.add(block);
    for (int column : block.columns()) {
      used.set(column);
    }
  }

  private void dropUnusedColumns() {
    // One column always stays, so that no product is empty.
    used.set(0);
    long[] words = Arrays.copyOf(used.toLongArray(), (int) ((width + 63L) / 64));
    comm.allReduce(Tensor.of(words), ReduceOp.BOR);
    used.or(BitSet.valueOf(words));
    width = used.cardinality();
    if (width == inputWidth) {
      return;
    }
    // A column's new number is the count of used columns before it.
    int[] before = new int[words.length];
    for (int word = 1; word < words.length; word++) {
      before[word] = before[word - 1] + Long.bitCount(words[word - 1]);
    }
    blocks.replaceAll(
        stored -> {
          RowBlock block = RowBlock.of(width, stored.read());
          stored.drop();
          int[] indices = block.columns();
          for (int i = 0; i < indices.length; i++) {
            int j = indices[i];
            indices[i] = before[j >> 6] + Long.bitCount(words[j >> 6] & ((1L << j) - 1));
          }
          return new TaskStore<>(block.arrays());
        });
  }

  @Override
  public Iterator<RowBlock> iterator() {
    return transform(
        blocks.iterator(),
        stored -> {
          rank.checkAlive();
          return RowBlock.of(width, stored.read());
        });
  }

  /** Lets the fit that is about to start use up the blocks, as no other follows. */
  public void beginLastFit() {
    isLastFit = true;
  }

  /**
   * A fit's last pass over the blocks. If no fit follows, each makes room as soon as it is read.
   */
  public void lastPass(Consumer<RowBlock> reader) {
    for (TaskStore<Object> stored : blocks) {
      rank.checkAlive();
      RowBlock block = RowBlock.of(width, stored.read());
      if (isLastFit) {
        stored.drop();
      }
      reader.accept(block);
    }
  }

  public int blockCount() {
    return blocks.size();
  }

  public RowTotals totals() {
    return totals;
  }

  public Communicator comm() {
    return comm;
  }

  public TrainingColumns columns() {
    return columns;
  }

  /** The number of columns in the blocks, which lack any that were dropped. */
  public int width() {
    return width;
  }

  public UsedColumns usedColumns() {
    return new UsedColumns(inputWidth, used);
  }

  /** The number of rows on all ranks. */
  public long count() {
    return totals.count();
  }

  /** The number of values that all ranks store. */
  public long entries() {
    return totals.entries();
  }

  public RowProducts products() {
    return products;
  }

  /** The statistics of each column, and last of the label. The first call is collective. */
  public Covariance.Moments moments() {
    if (moments == null) {
      reserveHeap(5.0 * width, "The statistics of its columns");
      moments = MomentPasses.compute(this);
    }
    return moments;
  }

  /** Refuses the fit if the heap cannot hold so many doubles. {@code what} names their use. */
  public void reserveHeap(double doubles, String what) {
    String name = columns.features().name();
    String subject =
        String.format(Locale.ROOT, "Column '%s' has %,d features in use. %s", name, width, what);
    rank.reserveHeap((long) (Double.BYTES * doubles), subject, "use fewer features");
  }

  /** Returns width · perColumn, and refuses a table that would not fit into one array. */
  public int tableLength(int perColumn, String what) {
    require(
        (width + 2L) * perColumn < Integer.MAX_VALUE - 8,
        "%,d %s of %,d features are too many; expected under 2^31 values.",
        perColumn,
        what,
        width);
    return width * perColumn;
  }

  /** A collective call. Computes a value on rank 0 alone, and gives it to all ranks. */
  public <T> T fromRankZero(Supplier<T> computation) {
    return comm.broadcastObject(comm.rank() == 0 ? computation.get() : null, 0);
  }

  /** Logs a line on the driver. Only rank 0's is sent, as all ranks have the same to say. */
  public void log(String line) {
    if (comm.rank() == 0) {
      comm.log(line);
    }
  }

  @Override
  public void close() {
    products.close();
  }
}
