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
import io.sparkcollectives.internal.spark.LocalBlock;
import io.sparkcollectives.internal.spark.SparkObjects;
import io.sparkcollectives.internal.spark.SparkScheduler;
import io.sparkcollectives.spi.Settings;
import java.io.Serializable;
import java.util.Collections;
import java.util.Iterator;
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
import org.apache.spark.storage.StorageLevel;
import org.jspecify.annotations.Nullable;
import scala.reflect.ClassTag;

/**
 * The one way to start a gang: name the input, place it, and run a function on every rank.
 *
 * <pre>{@code
 * GangJob.on(rows).named("KMeans.fit").place(Placement.even(schema)).run(body)
 * }</pre>
 *
 * <p>An eager job starts again with fewer ranks if slots are lost or busy. A lazy one keeps its
 * ranks, which then share slots, and its readers fail if a rerun disagrees with a part that was
 * read. A job is launched once.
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
   * @param removeFiles deletes the shuffle files; run it once the rows have been read
   */
  public record Finished(JavaRDD<InternalRow> rows, Runnable removeFiles) {}

  private final Supplier<JavaRDD<I>> input;
  private final Supplier<Settings> settings;
  private final @Nullable Dataset<?> query;
  private String name = "A gang";
  private GangRequest request = GangRequest.DEFAULT;
  private int preferredRanks = 1;
  private int neededRanks = 1;
  private Consumer<String> log = System.out::println;
  private @Nullable Consumer<Metrics> meter;
  private @Nullable SparkGang gang;

  private GangJob(
      Supplier<JavaRDD<I>> input, Supplier<Settings> settings, @Nullable Dataset<?> query) {
    this.input = input;
    this.settings = settings;
    this.query = query;
  }

  /** A job on an RDD. It takes the settings of the active session, if there is one. */
  public static <I> GangJob<I> on(RDD<I> items) {
    return new GangJob<>(items::toJavaRDD, () -> GangRequest.sparkSettings(items.context()), null);
  }

  /** A job on a Dataset's rows, whose objects Spark reuses. An eager job runs as one SQL query. */
  public static GangJob<InternalRow> on(Dataset<?> data) {
    return new GangJob<>(
        () -> Frames.read(data), () -> GangRequest.sparkSettings(data.sparkSession()), data);
  }

  /** A job on the input of a plan node, whose SQL query is running already. */
  public static <I> GangJob<I> on(SparkSession session, JavaRDD<I> items) {
    return new GangJob<>(() -> items, () -> GangRequest.sparkSettings(session), null);
  }

  /** Names the job in Spark's UI and in errors. */
  public GangJob<I> named(String call) {
    name = call;
    return this;
  }

  /** Applies the size and the options that the user has given. */
  public GangJob<I> requested(GangRequest byUser) {
    request = byUser;
    return this;
  }

  /** Asks for that many ranks even if the input has fewer partitions. The user's size wins. */
  public GangJob<I> preferring(int ranks) {
    preferredRanks = ranks;
    return this;
  }

  /** Like {@link #preferring}, but the gang also waits for busy slots, as its memory needs them. */
  public GangJob<I> needing(int ranks) {
    neededRanks = ranks;
    return preferring(ranks);
  }

  /** Redirects the ranks' log lines from standard output. The consumer must not block. */
  public GangJob<I> loggingTo(Consumer<String> lines) {
    log = lines;
    return this;
  }

  /** Each rank hands its metrics to a copy of the meter when its output ends. */
  public <C extends Consumer<Metrics> & Serializable> GangJob<I> metered(C meter) {
    this.meter = meter;
    return this;
  }

  /** Fixes the gang's size, and may wait for executors. Call the builder's other methods first. */
  public int ranks() {
    return gang().size();
  }

  private SparkGang gang() {
    if (gang == null) {
      Settings all = settings.get().overriddenBy(request.options());
      gang = SparkGang.of(name, input.get().rdd(), request, all, preferredRanks, neededRanks, log);
    }
    return gang;
  }

  /** Says which rank gets which items. Nothing is computed until the job is launched. */
  public <T> Placed<T> place(Placement<I, T> placement) {
    return new Placed<>(placement);
  }

  /** Cleans a closure as Spark does, and refuses one that is not serializable. */
  public static <F> F cleaned(SparkContext context, F function, String name) {
    // Outside the try block, so that an unsupported Spark is not blamed on the function.
    SparkScheduler scheduler = new SparkScheduler(context);
    try {
      return scheduler.cleaned(function);
    } catch (Exception e) {
      String expected = "expected all that it captures to be serializable: ";
      throw new IllegalArgumentException(
          name + " cannot be sent to the executors; " + expected + e, e);
    }
  }

  /** A job that is ready to launch, whose ranks read items of type T. */
  public final class Placed<T> {
    private final Placement<I, T> placement;

    private Placed(Placement<I, T> placement) {
      this.placement = placement;
    }

    /** Runs the gang now, and gives rank 0's value. */
    public <R> R run(Body<T, R> body) {
      GangFunction<T, byte[]> function =
          (comm, items) -> {
            R value = body.apply(comm, items);
            return comm.rank() == 0
                ? singletonIterator(SparkObjects.write(value))
                : Collections.emptyIterator();
          };
      return SparkObjects.<R>read(collect(function).get(0));
    }

    /** Runs the gang now, gives all ranks' output in rank order, and deletes its shuffles. */
    public List<byte[]> collect(GangFunction<T, byte[]> function) {
      return runNow(function, true).collected();
    }

    /** Runs the gang now, and leaves its rows for another job. Only one rank may give any. */
    public Finished finish(GangFunction<T, InternalRow> function, StructType schema) {
      SparkGang.EagerOutput output = runNow(packing(function, schema), false);
      return new Finished(
          RowChunks.unpack(output.chunks().apply(false), schema.size()), output.removeFiles());
    }

    /**
     * Runs the gang now, and stores every rank's output on two executors, on disk if need be. If
     * both are lost, the gang runs again as that of a lazy result does.
     */
    public JavaRDD<byte[]> keep(GangFunction<T, byte[]> function, StorageLevel wanted) {
      JavaRDD<byte[]> output =
          runNow(RerunGuard.reporting(function, ObjectDigester.of()), false)
              .chunks()
              .apply(true)
              .mapPartitions(
                  chunks -> {
                    LocalBlock.refreshPeers();
                    return chunks;
                  });
      int copies = Math.max(wanted.replication(), output.context().isLocal() ? 1 : 2);
      output
          .setName(name)
          .persist(
              StorageLevel.apply(
                  true, wanted.useMemory(), wanted.useOffHeap(), wanted.deserialized(), copies));
      var unused = output.count();
      return output;
    }

    private SparkGang.EagerOutput runNow(GangFunction<T, byte[]> function, boolean collects) {
      Supplier<SparkGang.EagerOutput> jobs =
          () -> gang().runNow(this::placed, onRank(function), collects);
      return query == null ? jobs.get() : Catalyst.asQuery(query, name, jobs);
    }

    /** A lazy result, whose partition r has the rows of rank r. */
    public JavaRDD<InternalRow> lazy(GangFunction<T, InternalRow> function, StructType schema) {
      return RowChunks.unpack(
          lazyChunks(RerunGuard.reporting(packing(function, schema), RowDigester.of(schema))),
          schema.size());
    }

    /** A lazy result of objects, which are shuffled with the application's serializer. */
    public <R> JavaRDD<R> lazy(GangFunction<T, R> function, ClassTag<R> tag) {
      GangFunction<T, R> body = onRank(RerunGuard.reporting(function, ObjectDigester.of()));
      return gang().lazyObjects(placed(gang().placer()), body, tag);
    }

    /** A lazy result of tensors, which may be larger than a serializer's buffer. */
    public JavaRDD<Tensor> lazyTensors(GangFunction<T, Tensor> function) {
      GangFunction<T, Tensor> body = RerunGuard.reporting(function, ObjectDigester.of());
      return lazyChunks(
              (comm, items) -> concat(transform(body.run(comm, items), TensorBytes::write)))
          .mapPartitions(TensorBytes::readAll);
    }

    private JavaRDD<byte[]> lazyChunks(GangFunction<T, byte[]> function) {
      return gang().lazyChunks(placed(gang().placer()), onRank(function));
    }

    private RDD<T> placed(Placer ranks) {
      return placement.place(input.get(), ranks);
    }

    private <R> GangFunction<T, R> onRank(GangFunction<T, R> function) {
      GangFunction<T, R> body = placement.around(function);
      Consumer<Metrics> sent = meter; // A local, so that the lambda does not capture the job.
      return sent == null
          ? body
          : (comm, items) ->
              RankOutput.atEnd(body.run(comm, items), () -> sent.accept(comm.metrics()));
    }
  }

  private static <T> GangFunction<T, byte[]> packing(
      GangFunction<T, InternalRow> function, StructType schema) {
    return (comm, items) -> RowChunks.pack(function.run(comm, items), schema);
  }

  /** The function that every rank of a gang runs: from its input items to its output items. */
  @FunctionalInterface
  public interface GangFunction<T, R> extends Serializable {
    /** Each iteration of {@code items} computes the rank's partition anew, unless it is cached. */
    Iterator<R> run(Communicator comm, Iterable<T> items) throws Exception;
  }
}
