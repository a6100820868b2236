package io.sparkcollectives.distributed;

import static com.google.common.collect.Iterators.transform;
import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.ElementType;
import io.sparkcollectives.ReduceOp;
import io.sparkcollectives.Span;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.gang.GangJob;
import io.sparkcollectives.internal.gang.GangJob.GangFunction;
import io.sparkcollectives.internal.gang.GangRequest;
import io.sparkcollectives.internal.gang.Placement;
import io.sparkcollectives.internal.gang.RankInput;
import io.sparkcollectives.internal.memory.HeapBudget;
import io.sparkcollectives.internal.placement.Placer;
import io.sparkcollectives.internal.reduce.ColumnCollectives;
import io.sparkcollectives.internal.reduce.Reduction;
import io.sparkcollectives.internal.reduce.VectorAggregator;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.ScalaInterop;
import io.sparkcollectives.internal.spark.plan.PlanOperator;
import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalLong;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaRDDLike;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Encoder;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.storage.StorageLevel;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/**
 * The entry point for running a gang: Spark tasks that run at the same time and talk to each other
 * directly. Each task is a rank. Start with {@link #on(Dataset)} or {@link #on(RDD)}; the builders
 * that they give are immutable.
 *
 * <p>Without {@link #ranks} there is one rank for each partition, up to the cluster's slots. If the
 * input and all its narrow ancestors have that many partitions, rank r reads partition r. Otherwise
 * the input is shuffled, and an item goes to the same rank on every run; reductions shuffle only
 * partial results. An input that is partitioned by a key keeps its partitions whole.
 *
 * <p>An error in a function or in the data ends the job at once. After the loss of an executor, or
 * an error in computing the input, all ranks run again from the start, so functions must be safe to
 * repeat. Eager calls throw {@link io.sparkcollectives.CollectiveException} with the first cause;
 * an action on a lazy result throws a SparkException that quotes it.
 */
public abstract sealed class Collectives<T> implements Serializable {
  // Serializable like an RDD, because a closure in spark-shell captures the values beside it.
  private static final long serialVersionUID = 1;

  /** The function that each rank runs in {@link #run}. */
  @FunctionalInterface
  public interface RunFunction<T, R> extends Serializable {
    /** Computes a rank's value. {@code items} can be read many times, and spills to disk. */
    R apply(Communicator comm, Iterable<T> items) throws Exception;
  }

  /** Turns a rank's items into its part of the result. The iterator may itself make calls. */
  @FunctionalInterface
  public interface PartitionFunction<T, R> extends Serializable {
    Iterator<R> apply(Communicator comm, Iterator<T> items) throws Exception;
  }

  /** A {@link PartitionFunction} with Scala's iterators. */
  @FunctionalInterface
  public interface ScalaPartitionFunction<T, R> extends Serializable {
    scala.collection.Iterator<R> apply(Communicator comm, scala.collection.Iterator<T> items)
        throws Exception;
  }

  /** Adds one item to an accumulator, in place. */
  @FunctionalInterface
  public interface Adder<T> extends Serializable {
    void add(double[] accumulator, T item) throws Exception;
  }

  private static final String MAP_PARTITIONS = "Collectives.mapPartitions";

  final GangRequest request;

  private Collectives(GangRequest request) {
    this.request = request;
  }

  /** Starts a call on a Java RDD's items. */
  public static <T> OnRdd<T> on(JavaRDDLike<T, ?> rdd) {
    return on(Checks.present(rdd, "rdd").rdd());
  }

  /** Starts a call on a Scala RDD's items. */
  public static <T> OnRdd<T> on(RDD<T> rdd) {
    return new OnRdd<>(Checks.present(rdd, "rdd"), GangRequest.DEFAULT);
  }

  /** Starts a call on a Dataset's rows. */
  public static <T> OnDataset<T> on(Dataset<T> data) {
    return new OnDataset<>(Checks.present(data, "data"), null, GangRequest.DEFAULT);
  }

  /** Sets the number of ranks. The cluster needs a free slot for each, all at once. */
  public abstract Collectives<T> ranks(int ranks);

  /** Overrides the setting {@code spark.collectives.<name>} for this call. */
  public abstract Collectives<T> option(String name, String value);

  /** Runs the function on every rank now, and gives rank 0's value. */
  public <R> R run(RunFunction<T, R> function) {
    RunFunction<T, R> cleaned = cleaned(function);
    int cachedRanks = cachedPartitions();
    return dealt("Collectives.run")
        .run(
            (comm, items) ->
                cleaned.apply(comm, comm.size() == cachedRanks ? items : RankInput.kept(items)));
  }

  /** Gives a lazy, ordinary RDD whose partition r is rank r's output. It costs one shuffle. */
  public <R> JavaRDD<R> mapPartitions(PartitionFunction<T, R> function) {
    return dealt(MAP_PARTITIONS).lazy(onIterator(cleaned(function)), ScalaInterop.<R>anyTag());
  }

  abstract SparkContext context();

  /** The job whose ranks get the items for a user's function. */
  abstract GangJob<?>.Placed<T> dealt(String call);

  abstract <U> GangJob<?>.Placed<U> placed(String call, Placement<T, U> placement);

  /** The gang size at which ranks read the input straight from Spark's cache, or 0. */
  int cachedPartitions() {
    return 0;
  }

  <F> F cleaned(F function) {
    return GangJob.cleaned(context(), Checks.present(function, "function"), "The function");
  }

  static <T, R> GangFunction<T, R> onIterator(PartitionFunction<T, R> function) {
    return (comm, items) ->
        Checks.present(function.apply(comm, items.iterator()), "The function's result");
  }

  /**
   * Folds all items into one vector now, as {@code treeAggregate} would, but only the result
   * reaches the driver. Each partition's accumulator starts at the reducer's identity.
   *
   * @param op merges the accumulators: SUM, PROD, MIN or MAX
   */
  public double[] aggregate(int length, Adder<T> adder, ReduceOp op) {
    require(length >= 0, "length is %d; expected 0 or more.", length);
    require(
        List.of(ReduceOp.SUM, ReduceOp.PROD, ReduceOp.MIN, ReduceOp.MAX)
            .contains(Checks.present(op, "op")),
        "op is %s; aggregate expects SUM, PROD, MIN or MAX.",
        op);
    Checks.present(adder, "adder");
    Adder<T> cleaned = GangJob.cleaned(context(), adder, "The adder");
    Reduction reduction = new Reduction("The accumulator", op, ElementType.FLOAT64);
    reduction.checkDriver(length, HeapBudget.capacity());
    VectorAggregator.AggregatorFactory<T> aggregators =
        new AdderAggregators<>(cleaned, reduction, length);
    var job =
        placed(
            "Collectives.aggregate",
            reduction.partials(aggregators, items -> OptionalLong.of(length)));
    Tensor total = reduction.collect(job).orElseGet(() -> reduction.identity(length));
    return (double[]) Span.of(total).compactArray();
  }

  /** The calls on an RDD; see {@link Collectives#on(RDD)}. */
  public static final class OnRdd<T> extends Collectives<T> {
    private static final long serialVersionUID = 1;

    private final RDD<T> rdd;

    private OnRdd(RDD<T> rdd, GangRequest request) {
      super(request);
      this.rdd = rdd;
    }

    @Override
    public OnRdd<T> ranks(int ranks) {
      return new OnRdd<>(rdd, request.withRanks(ranks));
    }

    @Override
    public OnRdd<T> option(String name, String value) {
      return new OnRdd<>(rdd, request.withOption(name, value));
    }

    /** {@link #mapPartitions(PartitionFunction)} for Scala. */
    public <R> RDD<R> mapPartitions(ScalaPartitionFunction<T, R> function, ClassTag<R> tag) {
      ScalaPartitionFunction<T, R> cleaned = cleaned(function);
      GangFunction<T, R> body =
          onIterator(
              (comm, items) ->
                  ScalaInterop.toJava(cleaned.apply(comm, ScalaInterop.toScala(items))));
      return dealt(MAP_PARTITIONS).lazy(body, Checks.present(tag, "tag")).rdd();
    }

    @Override
    SparkContext context() {
      return rdd.context();
    }

    @Override
    GangJob<?>.Placed<T> dealt(String call) {
      return placed(call, (items, ranks) -> ranks.dealt(rdd));
    }

    @Override
    <U> GangJob<?>.Placed<U> placed(String call, Placement<T, U> placement) {
      return GangJob.on(rdd).named(call).requested(request).place(placement);
    }

    @Override
    int cachedPartitions() {
      boolean cached = !rdd.getStorageLevel().equals(StorageLevel.NONE());
      return cached && Placer.fits(rdd, rdd.getNumPartitions()) ? rdd.getNumPartitions() : 0;
    }
  }

  /**
   * The calls on a Dataset. A vector column is an array of any numeric type, or a dense or sparse
   * {@code ml} or {@code mllib} vector. Reductions fold all its rows, element by element. Integers
   * give longs, which are exact or fail the call, but their AVG is doubles. Floats give floats, and
   * all else doubles. A user's own reducer gets tensors of those same types.
   */
  public static final class OnDataset<T> extends Collectives<T> {
    private static final long serialVersionUID = 1;

    private final Dataset<T> data;

    /** The columns of {@link #by}; null without that call. */
    private final @Nullable List<String> keys;

    private OnDataset(Dataset<T> data, @Nullable List<String> keys, GangRequest request) {
      super(request);
      this.data = data;
      this.keys = keys;
    }

    /**
     * Gives all rows of a key to one rank of {@code run} or {@code mapPartitions}, next to each
     * other and in their order. That takes a shuffle and a sort. Null is a key like any other.
     */
    public OnDataset<T> by(String... columns) {
      require(Checks.present(columns, "by").length > 0, "by has no column; expected one or more.");
      Stream.of(columns).forEach(name -> Frames.column(data, name, "by"));
      return new OnDataset<>(data, List.of(columns), request);
    }

    /** Gives this builder with the shuffle for {@link #by} moved into its input. */
    private OnDataset<T> keyed(List<String> columns) {
      return new OnDataset<>(
          Placement.byKey(data, columns, request.ranks()).as(data.encoder()), null, request);
    }

    private ColumnCollectives column(String name) {
      require(
          keys == null,
          "by is for run and mapPartitions; a reduction or allGather takes all rows together.");
      return new ColumnCollectives(data, name, request);
    }

    @Override
    public double[] aggregate(int length, Adder<T> adder, ReduceOp op) {
      require(keys == null, "by is for run and mapPartitions; aggregate takes all rows together.");
      return super.aggregate(length, adder, op);
    }

    @Override
    public OnDataset<T> ranks(int ranks) {
      return new OnDataset<>(data, keys, request.withRanks(ranks));
    }

    @Override
    public OnDataset<T> option(String name, String value) {
      return new OnDataset<>(data, keys, request.withOption(name, value));
    }

    /** Like {@link #mapPartitions(PartitionFunction)}, but gives a lazy Dataset. */
    public <R> Dataset<R> mapPartitions(PartitionFunction<T, R> function, Encoder<R> encoder) {
      if (keys != null) {
        return keyed(keys).mapPartitions(function, encoder);
      }
      GangFunction<T, R> objects = onIterator(cleaned(function));
      // Each rank makes its own serializer, because ranks may share a task and so a closure.
      Supplier<Function<R, InternalRow>> toRow =
          Catalyst.serializers(Checks.present(encoder, "encoder"));
      GangFunction<T, InternalRow> body =
          (comm, items) -> transform(objects.run(comm, items), toRow.get()::apply);
      request.check(data.sparkSession());
      StructType schema = encoder.schema();
      return new PlanOperator(
              MAP_PARTITIONS,
              request.describe(),
              input -> input.gang(MAP_PARTITIONS, request).place(dealtObjects()).lazy(body, schema))
          .table(data, schema, false)
          .as(encoder);
    }

    /** Reduces a vector column now, to a tensor on the driver. No rows give an empty tensor. */
    public Tensor reduce(String column, ReduceOp op) {
      return column(column).reduce(op);
    }

    /**
     * Reduces a vector column lazily. The result has a row (rank, value) for each rank, with the
     * whole vector; an empty input gives no rows.
     */
    public Dataset<Row> allReduce(String column, ReduceOp op) {
      return column(column).allReduce(op);
    }

    /**
     * Reduces a vector column lazily. The result has a row (rank, offset, value) for each rank,
     * with its slice of the vector; an empty input gives no rows.
     */
    public Dataset<Row> reduceScatter(String column, ReduceOp op) {
      return column(column).reduceScatter(op);
    }

    /**
     * Joins a column's vectors end to end, lazily and in row order. They may differ in length. The
     * result has a row (rank, value) for each rank; an empty input gives no rows.
     */
    public Dataset<Row> allGather(String column) {
      return column(column).allGather();
    }

    @Override
    SparkContext context() {
      return data.sparkSession().sparkContext();
    }

    @Override
    GangJob<?>.Placed<T> dealt(String call) {
      return keys != null ? keyed(keys).dealt(call) : job(call).place(dealtObjects());
    }

    @Override
    <U> GangJob<?>.Placed<U> placed(String call, Placement<T, U> placement) {
      return job(call)
          .place((rows, ranks) -> placement.place(objects(rows.rdd()).toJavaRDD(), ranks));
    }

    private GangJob<InternalRow> job(String call) {
      return GangJob.on(data).named(call).requested(request);
    }

    private Placement<InternalRow, T> dealtObjects() {
      return (rows, ranks) -> objects(Placement.dealt(data).place(rows, ranks));
    }

    /** Decodes rows to the Dataset's objects. {@code data.rdd()} would run a second query. */
    private RDD<T> objects(RDD<InternalRow> rows) {
      return Catalyst.frame(data.sparkSession(), rows, data.schema()).as(data.encoder()).rdd();
    }
  }
}
