package io.sparkcollectives.internal.gang;

import static com.google.common.collect.Iterators.concat;
import static com.google.common.collect.Iterators.singletonIterator;
import static com.google.common.collect.Iterators.transform;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.Metrics;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.digest.ObjectDigester;
import io.sparkcollectives.internal.digest.RowDigester;
import io.sparkcollectives.internal.objects.TensorBytes;
import io.sparkcollectives.internal.placement.Placer;
import io.sparkcollectives.internal.rows.Frames;
import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.spark.Catalyst;
import io.sparkcollectives.internal.spark.SparkObjects;
import io.sparkcollectives.internal.spark.SparkScheduler;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/**
 * The one way to start a gang: name the input, place it, and run a function on every rank.
 *
 * <pre>{@code
 * GangJob.on(rows).named("KMeans.fit").place(Placement.even(schema)).run(body)
 * }</pre>
 *
 * <p>An eager job starts again with fewer ranks if the cluster shrinks. A lazy one keeps its ranks,
 * which then share slots, and its readers fail if a rerun disagrees with a part that was read. A
 * job is launched once.
 *
 * @param <I> the items of the input
 */
public final class GangJob<I> {
  /** What each rank of an eager job computes. */
  @FunctionalInterface
  public interface Body<T, R> extends Serializable {
    R apply(Communicator comm, Iterable<T> items) throws Exception;
  }

  /**
   * The output of a gang that has ended, still in its shuffle files.
   *
   * @param removeFiles for when the rows have been read
   */
  public record Finished(JavaRDD<InternalRow> rows, Runnable removeFiles) {}

  private final Supplier<JavaRDD<I>> input;
  private final Supplier<Settings> settings;
  private final @Nullable Dataset<?> query;
  private String name = "A gang";
  private GangRequest request = GangRequest.DEFAULT;
  private int wanted = 1;
  private Consumer<String> log = System.out::println;
  private @Nullable Metering metering;
  private @Nullable SparkGang gang;

  private GangJob(
      Supplier<JavaRDD<I>> input, Supplier<Settings> settings, @Nullable Dataset<?> query) {
    this.input = input;
    this.settings = settings;
    this.query = query;
  }

  /** An RDD has no session, so the settings are those of the session that is in use, if any. */
  public static <I> GangJob<I> on(RDD<I> items) {
    return new GangJob<>(items::toJavaRDD, () -> SessionSettings.of(items.context()), null);
  }

  /** An eager job runs as one query of the SQL tab. Spark reuses the row objects. */
  public static GangJob<InternalRow> on(Dataset<?> data) {
    return new GangJob<>(
        () -> Frames.read(data), () -> SessionSettings.of(data.sparkSession()), data);
  }

  /** For the input of a plan node, whose query is running already. */
  public static <I> GangJob<I> on(SparkSession session, JavaRDD<I> items) {
    return new GangJob<>(() -> items, () -> SessionSettings.of(session), null);
  }

  /** Names the job in Spark's UI and in errors. */
  public GangJob<I> named(String call) {
    name = call;
    return this;
  }

  public GangJob<I> requested(GangRequest byUser) {
    request = byUser;
    return this;
  }

  /** Unless the user has set the size, takes that many ranks even for fewer partitions. */
  public GangJob<I> preferring(int ranks) {
    wanted = ranks;
    return this;
  }

  /** Takes the lines that ranks log, in place of the standard output. It must not block. */
  public GangJob<I> loggingTo(Consumer<String> lines) {
    log = lines;
    return this;
  }

  /** Is sent to the ranks, and given each one's metrics as its output ends. */
  public <C extends Consumer<Metrics> & Serializable> GangJob<I> metered(C meter) {
    metering = new Metering(meter);
    return this;
  }

  /** Chooses the gang's size now. The builder's other calls must come before. */
  public int ranks() {
    return gang().size();
  }

  private SparkGang gang() {
    if (gang == null) {
      gang =
          SparkGang.of(
              name,
              input.get().rdd(),
              request,
              settings.get().overriddenBy(request.options()),
              wanted,
              log);
    }
    return gang;
  }

  public <T> Placed<T> place(Placement<I, T> placement) {
    return new Placed<>(placement);
  }

  /** Drops what a Scala closure holds needlessly, and refuses a function that cannot travel. */
  public static <F> F cleaned(SparkContext context, F function, String name) {
    try {
      return new SparkScheduler(context).cleaned(function);
    } catch (Exception e) {
      throw new IllegalArgumentException(
          name
              + " cannot be sent to the executors; expected all that it captures to be serializable: "
              + e,
          e);
    }
  }

  /** A job whose ranks read items of type T. */
  public final class Placed<T> {
    private final Placement<I, T> placement;

    private Placed(Placement<I, T> placement) {
      this.placement = placement;
    }

    /** Runs the gang now, and gives rank 0's value. */
    public <R> R run(Body<T, R> body) {
      return SparkObjects.<R>read(collect(valueOfRankZero(body)).get(0));
    }

    /**
     * Runs the gang now, and gives all ranks' output in rank order. It leaves no shuffle behind.
     */
    public List<byte[]> collect(GangFunction<T, byte[]> function) {
      Supplier<List<byte[]>> jobs = () -> gang().collect(this::placed, onRank(function));
      return query == null ? jobs.get() : Catalyst.asQuery(query, name, jobs);
    }

    /** Runs the gang now, and leaves its rows for another job. Only one rank may give any. */
    public Finished finish(GangFunction<T, InternalRow> function, StructType schema) {
      return gang().finish(this::placed, onRank(packing(function, schema)), schema.size());
    }

    /** A lazy result, whose partition r has the rows of rank r. */
    public JavaRDD<InternalRow> lazy(GangFunction<T, InternalRow> function, StructType schema) {
      return RowChunks.unpack(
          lazyChunks(RerunGuard.reporting(packing(function, schema), RowDigester.of(schema))),
          schema.size());
    }

    /** The same for objects, which travel in the application's serializer. */
    public <R> JavaRDD<R> lazy(GangFunction<T, R> function, ClassTag<R> tag) {
      return gang()
          .lazyObjects(
              placed(gang().placer()),
              onRank(RerunGuard.reporting(function, ObjectDigester.of())),
              tag);
    }

    /** The same for tensors of any size. */
    public JavaRDD<Tensor> lazyTensors(GangFunction<T, Tensor> function) {
      return lazyChunks(writing(RerunGuard.reporting(function, ObjectDigester.of())))
          .mapPartitions(TensorBytes::readAll);
    }

    private JavaRDD<byte[]> lazyChunks(GangFunction<T, byte[]> function) {
      return gang().lazyChunks(placed(gang().placer()), onRank(function));
    }

    private RDD<T> placed(Placer ranks) {
      return placement.place(input.get(), ranks);
    }

    private <R> GangFunction<T, R> onRank(GangFunction<T, R> function) {
      return metering == null
          ? placement.around(function)
          : metering.around(placement.around(function));
    }
  }

  // The wrappers are static, or they would take the job along to the executors.

  private record Metering(Consumer<Metrics> meter) implements Serializable {
    <T, R> GangFunction<T, R> around(GangFunction<T, R> function) {
      return (comm, items) ->
          concat(
              function.run(comm, items),
              Generator.iterator(
                  () -> {
                    meter.accept(comm.metrics());
                    return null;
                  }));
    }
  }

  private static <T, R> GangFunction<T, byte[]> valueOfRankZero(Body<T, R> body) {
    return (comm, items) -> {
      R value = body.apply(comm, items);
      return comm.rank() == 0
          ? singletonIterator(SparkObjects.write(value))
          : Collections.emptyIterator();
    };
  }

  private static <T> GangFunction<T, byte[]> packing(
      GangFunction<T, InternalRow> function, StructType schema) {
    return (comm, items) -> RowChunks.pack(function.run(comm, items), schema);
  }

  private static <T> GangFunction<T, byte[]> writing(GangFunction<T, Tensor> function) {
    return (comm, items) -> concat(transform(function.run(comm, items), TensorBytes::write));
  }
}
