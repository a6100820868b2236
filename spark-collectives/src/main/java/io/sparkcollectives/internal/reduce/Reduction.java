package io.sparkcollectives.internal.reduce;

import static io.sparkcollectives.internal.util.Checks.require;

import com.google.common.collect.Lists;
import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangJob.GangFunction;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.memory.Arithmetic;
import io.sparkcollectives.internal.memory.Combiner;
import io.sparkcollectives.internal.memory.HeapBudget;
import io.sparkcollectives.internal.objects.TensorBytes;
import io.sparkcollectives.internal.rows.VectorColumn.RowVector;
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
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.api.java.JavaRDD;

/**
 * Reduces the items of an RDD to one vector. Each partition is aggregated, each rank merges the
 * partial results of its partitions in order, and the gang reduces across the ranks.
 *
 * @param source names the input in errors
 * @param type the type in which the values are accumulated
 */
public record Reduction(String source, ReduceOp op, ElementType type) implements Serializable {

  /** The longest array of a JVM. */
  private static final int MAX_LENGTH = Integer.MAX_VALUE - 8;

  /** Vectors that a rank holds at once: its sum, and a partial result or the ring's scratch. */
  private static final int COPIES_ON_RANK = 2;

  /** Copies of the result that the driver holds at once: the chunks, the slices and the whole. */
  private static final int COPIES_ON_DRIVER = 3;

  /** Partial results are shuffled unmerged if they have at most this many bytes for each rank. */
  private static final long SMALL_SHUFFLE_BYTES = 1 << 20;

  /** AVG divides each row by this, so that a trillion of any doubles have a finite sum. */
  private static final double MEAN_SCALE = 0x1p40;

  /** A rank's part of the result, and where in the whole it starts. */
  record Slice(int offset, Tensor values) {}

  /** Turns a rank's part of the result into the gang's output. */
  interface SliceWriter<R> extends Serializable {
    Iterator<R> write(int rank, Slice slice);

    /** Refuses a result that is too large for this output. Gives the heap that writing takes. */
    long checkSize(int length, int sliceLength);
  }

  boolean hasIdentity() {
    return op.reducer().isEmpty();
  }

  /** A vector of the value that a built-in reducer leaves unchanged. */
  public Tensor identity(int length) {
    double identity =
        switch (Arithmetic.of(op, type)) {
          case SUM, BOR, BXOR -> 0;
          case PROD -> 1;
          case MIN -> Double.POSITIVE_INFINITY;
          case MAX -> Double.NEGATIVE_INFINITY;
          case BAND -> -1;
        };
    if (type == ElementType.INT64) {
      long[] values = new long[length];
      Arrays.fill(values, (long) identity); // The infinities become the extreme longs.
      return Tensor.of(values);
    }
    double[] values = new double[length];
    Arrays.fill(values, identity);
    return Tensor.of(values);
  }

  /** Reserves heap for that many vectors, and gives one that holds the identity. */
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

  /** Scales a row's vector by MEAN_SCALE for AVG; other reducers take it as it is. */
  RowVector scaled(RowVector row) {
    if (!op.equals(ReduceOp.AVG)) {
      return row;
    }
    Span values = row.values().copyAs(type);
    Arithmetic.divide(values, MEAN_SCALE, values);
    return new RowVector(row.length(), row.indices(), values);
  }

  void merge(Tensor total, Span more) {
    Span span = Span.of(total);
    Combiner.of(merging(), type, total.shape()).combine(span, more, span);
  }

  /** The reducer for partial results. Sums and products of integers fail on overflow. */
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
        long value = left.get(i);
        left.put(
            i, sum ? Math.addExact(value, right.get(i)) : Math.multiplyExact(value, right.get(i)));
      }
    } catch (ArithmeticException overflow) {
      throw Checks.badArgument(
          "%s has a %s that overflows 64 bits. Cast it to array<double>.",
          source, sum ? "sum" : "product");
    }
  }

  /** Runs the job and gives the result, or nothing without items. Each rank sends one slice. */
  public Optional<Tensor> collect(GangJob<?>.Placed<PartialResult> job) {
    List<byte[]> chunks = job.collect(body(true, new ToDriver(this, HeapBudget.capacity())));
    List<Tensor> slices = Lists.newArrayList(TensorBytes.readAll(chunks.iterator()));
    return slices.isEmpty() ? Optional.empty() : Optional.of(Tensors.join(type, slices));
  }

  private record ToDriver(Reduction reduction, long capacity) implements SliceWriter<byte[]> {
    @Override
    public Iterator<byte[]> write(int rank, Slice slice) {
      return TensorBytes.write(slice.values());
    }

    @Override
    public long checkSize(int length, int sliceLength) {
      reduction.checkDriver(length, capacity);
      return reduction.bytes(sliceLength);
    }
  }

  /**
   * Gives the placement that aggregates each partition, and brings the results to the ranks.
   *
   * @param length gives the length of an input's vectors, if that can be known beforehand
   */
  public <T> Placement<T, PartialResult> partials(
      VectorAggregator.AggregatorFactory<T> aggregators,
      Function<JavaRDD<T>, OptionalLong> length) {
    return (items, ranks) -> {
      JavaRDD<PartialResult> partials =
          items.mapPartitions(each -> PartialResult.of(each, aggregators));
      if (ranks.fits(partials.rdd())) {
        return partials.rdd();
      }
      // Large results are merged before the shuffle. Small ones are not, so that more tasks read
      // the input. Both ways give the same bits.
      int partitions = items.getNumPartitions();
      if (partitions > ranks.size()
          && ranks.canGroup(items.rdd())
          && length.apply(items).orElse(MAX_LENGTH) * type.bytes()
              > SMALL_SHUFFLE_BYTES * ranks.size() / partitions) {
        partials =
            ranks
                .grouped(partials.rdd())
                .toJavaRDD()
                .mapPartitions(all -> merged(all, aggregators));
      }
      return ranks
          .inOrder(partials.flatMap(PartialResult::write).rdd())
          .toJavaRDD()
          .mapPartitions(this::read)
          .rdd();
    };
  }

  private Iterator<PartialResult> merged(
      Iterator<PartialResult> all, VectorAggregator.AggregatorFactory<?> aggregators) {
    PartialResult merged = PartialResultMerger.all(this, all, aggregators::recycle);
    return Stream.of(merged).filter(PartialResult::isNeeded).iterator();
  }

  private Iterator<PartialResult> read(Iterator<byte[]> chunks) {
    IntConsumer reserve = length -> reserve(length, COPIES_ON_RANK * bytes(length));
    return Generator.iterator(() -> chunks.hasNext() ? PartialResult.read(chunks, reserve) : null);
  }

  /** The gang's function. Each rank outputs its slice if {@code scattered}, and else the whole. */
  <R> GangFunction<PartialResult, R> body(boolean scattered, SliceWriter<R> output) {
    return (comm, partials) ->
        reduce(
                comm,
                PartialResultMerger.all(this, partials.iterator(), merged -> {}),
                scattered,
                output)
            .map(slice -> output.write(comm.rank(), slice))
            .orElse(Collections.emptyIterator());
  }

  private Optional<Slice> reduce(
      Communicator comm, PartialResult mine, boolean scattered, SliceWriter<?> output) {
    if (mine.error() != null) {
      throw Unchecked.rethrow(mine.error());
    }
    long[] all =
        comm.allGather(Tensor.of(new long[] {mine.items(), mine.vector().length()})).toLongArray();
    int[] nonEmpty = IntStream.range(0, comm.size()).filter(rank -> all[2 * rank] > 0).toArray();
    if (nonEmpty.length == 0) {
      return Optional.empty();
    }
    int length = (int) all[2 * nonEmpty[0] + 1];
    Arrays.stream(nonEmpty).forEach(rank -> checkLength(all[2 * rank + 1], length));
    BlockLayout slices = BlockLayout.even(length, comm.size());
    long writing = output.checkSize(length, scattered ? slices.count(comm.rank()) : length);
    reserve(length, (scattered ? COPIES_ON_RANK : 1) * bytes(length) + writing);
    int offset = scattered ? slices.start(comm.rank()) : 0;
    ReduceOp merging = merging();
    Tensor values = mine.vector().dense().asTensor();
    if (!hasIdentity() && nonEmpty.length < comm.size()) {
      values = amongNonEmpty(comm, mine, length, nonEmpty[0]);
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
      long items = Arrays.stream(nonEmpty).mapToLong(rank -> all[2 * rank]).sum();
      Arithmetic.divide(Span.of(values), items / MEAN_SCALE, Span.of(values));
    }
    return Optional.of(new Slice(offset, values));
  }

  /** Reduces among the ranks that have items. A user's reducer has no identity for the others. */
  private Tensor amongNonEmpty(Communicator comm, PartialResult mine, int length, int root) {
    Communicator nonEmpty = comm.split(Long.signum(mine.items()), 0);
    Tensor values =
        mine.items() > 0 ? mine.vector().dense().asTensor() : Tensor.zeros(type, length);
    if (mine.items() > 0) {
      nonEmpty.reduce(values, op, 0);
    }
    comm.broadcast(values, root);
    return values;
  }
}
