package io.sparkcollectives.internal.reduce;

import static io.sparkcollectives.internal.util.Checks.require;

import com.google.common.collect.Lists;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangFunction;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.memory.Combiner;
import io.sparkcollectives.internal.memory.HeapBudget;
import io.sparkcollectives.internal.objects.TensorBytes;
import io.sparkcollectives.internal.placement.Placer;
import io.sparkcollectives.internal.rows.RowVector;
import io.sparkcollectives.internal.spark.SparkTasks;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.internal.util.Unchecked;
import io.sparkcollectives.spi.BlockLayout;
import io.sparkcollectives.spi.Tensors;
import java.io.Serializable;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;

/**
 * Reduces the items of an RDD to one vector: each partition is folded, the partial results of each
 * rank's run of partitions are merged in order, and a gang reduces those.
 *
 * @param source names the input in errors
 * @param type what the values are accumulated in
 */
public record Reduction(String source, ReduceOp op, ElementType type) implements Serializable {

  /** The longest array of a JVM. */
  private static final int MAX_LENGTH = Integer.MAX_VALUE - 8;

  /** What a rank holds at once: its sum, and the next partial result or the ring's scratch. */
  private static final int COPIES_ON_RANK = 2;

  /** What the driver holds at once: the chunks, the slices and the whole. */
  private static final int COPIES_ON_DRIVER = 3;

  /** Up to this much for each rank, the partial results of single partitions are shuffled. */
  private static final long SMALL_SHUFFLE_BYTES = 1 << 20;

  /**
   * The rows of a mean are divided by this, so that a trillion of any doubles have a finite sum.
   */
  private static final double MEAN_SCALE = 0x1p40;

  /** A rank's part of the result, and where in the whole it starts. */
  record Slice(int offset, Tensor values) {}

  /** What a rank gives for its part of the result. */
  interface Output<R> extends Serializable {
    Iterator<R> write(int rank, Slice slice);

    /** Refuses a result that cannot go where it is wanted. Gives the heap that writing it takes. */
    long admit(int length, int sliceLength);
  }

  boolean hasIdentity() {
    return op.reducer().isEmpty();
  }

  public Tensor identity(int length) {
    return Identities.of(op, type, length);
  }

  /** The identity for a fold that holds that many vectors at once, if the heap has room. */
  public Tensor accumulator(int length, int copies) {
    reserve(length, copies * bytes(length));
    return identity(length);
  }

  void reserve(int length, long bytes) {
    HeapBudget.reserve(
        bytes,
        describe(length),
        "run fewer tasks on each executor (spark.task.cpus)",
        SparkTasks::atEnd);
    require(
        length <= MAX_LENGTH,
        "%s has length %d; expected at most %d, the longest array.",
        source,
        length,
        MAX_LENGTH);
  }

  public void checkDriver(int length, long capacity) {
    HeapBudget.checkDriver(
        COPIES_ON_DRIVER * bytes(length),
        capacity,
        describe(length),
        "leave the result on the executors with reduceScatter");
  }

  private String describe(int length) {
    return source + " has length " + length + ", and reducing it";
  }

  private long bytes(int length) {
    return (long) length * type.bytes();
  }

  void checkLength(long found, long expected) {
    if (found != expected) {
      throw Checks.badArgument(
          "%s holds a vector of length %d; expected %d, as in the rows before it.",
          source, found, expected);
    }
  }

  /** Whether a position that is zero in a partial result can be left out of it. */
  public boolean isSum() {
    return op.equals(ReduceOp.SUM) || op.equals(ReduceOp.AVG);
  }

  /** A row's vector as it is accumulated. */
  RowVector terms(RowVector row) {
    if (!op.equals(ReduceOp.AVG)) {
      return row;
    }
    Span scaled = row.values().copyAs(type);
    Arithmetic.divide(scaled, MEAN_SCALE, scaled);
    return new RowVector(row.length(), row.indices(), scaled);
  }

  void merge(Tensor total, Span more) {
    Span span = Span.of(total);
    Combiner.of(merging(), type, total.shape()).combine(span, more, span);
  }

  /** What combines partial results. Sums and products of integers fail rather than wrap. */
  private ReduceOp merging() {
    if (type.isInteger() && (op.equals(ReduceOp.SUM) || op.equals(ReduceOp.PROD))) {
      return ReduceOp.of(op.name(), true, this::mergeExactly);
    }
    return op.equals(ReduceOp.AVG) ? ReduceOp.SUM : op;
  }

  private void mergeExactly(Tensor total, Tensor more) {
    LongBuffer left = total.asLongBuffer();
    LongBuffer right = more.asLongBuffer();
    boolean sum = op.equals(ReduceOp.SUM);
    try {
      for (int i = 0; i < left.limit(); i++) {
        left.put(
            i,
            sum
                ? Math.addExact(left.get(i), right.get(i))
                : Math.multiplyExact(left.get(i), right.get(i)));
      }
    } catch (ArithmeticException overflow) {
      throw Checks.badArgument(
          "%s has a %s that overflows 64 bits. Cast it to array<double>.",
          source, sum ? "sum" : "product");
    }
  }

  /** The whole result on the driver, which receives each element once. Empty without items. */
  public Optional<Tensor> collect(GangJob<?>.Placed<Partial> job) {
    List<byte[]> chunks = job.collect(body(true, new ToDriver(this, HeapBudget.capacity())));
    List<Tensor> slices = Lists.newArrayList(TensorBytes.readAll(chunks.iterator()));
    return slices.isEmpty() ? Optional.empty() : Optional.of(Tensors.join(type, slices));
  }

  private record ToDriver(Reduction reduction, long capacity) implements Output<byte[]> {
    @Override
    public Iterator<byte[]> write(int rank, Slice slice) {
      return TensorBytes.write(slice.values());
    }

    @Override
    public long admit(int length, int sliceLength) {
      reduction.checkDriver(length, capacity);
      return reduction.bytes(sliceLength);
    }
  }

  /**
   * Folds each partition, and places the results.
   *
   * @param length gives the vectors' length, if that can be known beforehand
   */
  public <T> RDD<Partial> partials(
      Placer ranks, JavaRDD<T> items, Fold.Factory<T> folds, Supplier<OptionalLong> length) {
    JavaRDD<Partial> partials = items.mapPartitions(each -> Partial.of(each, folds));
    if (ranks.fits(partials.rdd())) {
      return partials.rdd();
    }
    // Both ways give the same bits. Small results stay apart, so that more tasks read the input.
    int partitions = items.getNumPartitions();
    if (partitions > ranks.size()
        && ranks.canJoin(items.rdd())
        && length.get().orElse(MAX_LENGTH) * type.bytes()
            > SMALL_SHUFFLE_BYTES * ranks.size() / partitions) {
      partials =
          ranks
              .runs(partials.rdd())
              .toJavaRDD()
              .mapPartitions(
                  run ->
                      Stream.of(Merger.all(this, run, folds::recycle))
                          .filter(Partial::isNeeded)
                          .iterator());
    }
    IntConsumer admit =
        (IntConsumer & Serializable) found -> reserve(found, COPIES_ON_RANK * bytes(found));
    return ranks
        .inOrder(partials.flatMap(Partial::write).rdd())
        .toJavaRDD()
        .mapPartitions(
            chunks ->
                Generator.iterator(() -> chunks.hasNext() ? Partial.read(chunks, admit) : null))
        .rdd();
  }

  /** Each rank gets its slice if {@code scattered}, else the whole. */
  <R> GangFunction<Partial, R> body(boolean scattered, Output<R> output) {
    return (comm, partials) ->
        reduce(comm, Merger.all(this, partials.iterator(), merged -> {}), scattered, output)
            .map(slice -> output.write(comm.rank(), slice))
            .orElse(Collections.emptyIterator());
  }

  private Optional<Slice> reduce(
      Communicator comm, Partial mine, boolean scattered, Output<?> output) {
    if (mine.error() != null) {
      throw Unchecked.rethrow(mine.error());
    }
    long[] all =
        comm.allGather(Tensor.of(new long[] {mine.items(), mine.vector().length()})).toLongArray();
    int[] holders = IntStream.range(0, comm.size()).filter(rank -> all[2 * rank] > 0).toArray();
    if (holders.length == 0) {
      return Optional.empty();
    }
    int length = (int) all[2 * holders[0] + 1];
    Arrays.stream(holders).forEach(rank -> checkLength(all[2 * rank + 1], length));
    BlockLayout slices = BlockLayout.even(length, comm.size());
    long writing = output.admit(length, scattered ? slices.count(comm.rank()) : length);
    reserve(length, (scattered ? COPIES_ON_RANK : 1) * bytes(length) + writing);
    int offset = scattered ? slices.start(comm.rank()) : 0;
    ReduceOp merging = merging();
    Tensor values = mine.vector().dense().asTensor();
    if (!hasIdentity() && holders.length < comm.size()) {
      values = amongHolders(comm, mine, length, holders[0]);
      values = scattered ? values.slice(offset, slices.end(comm.rank())) : values;
    } else {
      values = mine.items() > 0 ? values : identity(length);
      if (scattered) {
        values = comm.reduceScatter(values, merging);
      } else {
        comm.allReduce(values, merging);
      }
    }
    if (op.equals(ReduceOp.AVG)) {
      long items = Arrays.stream(holders).mapToLong(rank -> all[2 * rank]).sum();
      Arithmetic.divide(Span.of(values), items / MEAN_SCALE, Span.of(values));
    }
    return Optional.of(new Slice(offset, values));
  }

  /** A user's reducer has no identity that the ranks without items could give. */
  private Tensor amongHolders(Communicator comm, Partial mine, int length, int firstHolder) {
    Communicator holders = comm.split(Long.signum(mine.items()), 0);
    Tensor values =
        mine.items() > 0 ? mine.vector().dense().asTensor() : Tensor.zeros(type, length);
    if (mine.items() > 0) {
      holders.reduce(values, op, 0);
    }
    comm.broadcast(values, firstHolder);
    return values;
  }
}
