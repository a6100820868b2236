package io.sparkcollectives.internal.gang;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.gang.GangJob.GangFunction;
import io.sparkcollectives.internal.placement.Placer;
import io.sparkcollectives.internal.spark.GroupedPartitionsRDD;
import io.sparkcollectives.internal.spark.RankShuffledRDD;
import io.sparkcollectives.internal.spark.ScalaInterop;
import io.sparkcollectives.internal.spark.SparkScheduler;
import io.sparkcollectives.spi.Settings;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.function.Supplier;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;
import scala.reflect.ClassTag;

/**
 * A gang of a fixed size on Spark. It builds the stage that runs the ranks, and the shuffle that
 * holds their output.
 *
 * @param relaunched whether a gang of another size came before it in the same call
 */
record SparkGang(
    String name,
    SparkSupervisor supervisor,
    ClusterSlots slots,
    Settings settings,
    Optional<TraceFolder> traces,
    Placer placer,
    Sizing sizing,
    boolean relaunched,
    CallDisplay display) {
  private static final String DESCRIPTION = "spark.job.description";
  private static final String CALL_SITE = "callSite.short";

  /**
   * The result of an eager launch.
   *
   * @param chunks makes an RDD that reads the output shuffle, asking the {@link RerunGuard} or not
   * @param collected a copy of the chunks on the driver; empty if none was asked for
   */
  record EagerOutput(
      Function<Boolean, JavaRDD<byte[]>> chunks, List<byte[]> collected, Runnable removeFiles) {}

  /** What the gangs of one eager call share. */
  record EagerCall(RetryPolicy retries, DriverCheckpoints checkpoints) {}

  /** Chooses the size: the user's, or one for each partition but at least the preferred ranks. */
  static SparkGang of(
      String name,
      RDD<?> input,
      GangRequest request,
      Settings settings,
      int preferredRanks,
      int neededRanks,
      Consumer<String> log) {
    SparkSupervisor supervisor = SparkSupervisor.of(input.context());
    ClusterSlots slots = supervisor.slots(supervisor.scheduler().profileOf(input));
    Optional<TraceFolder> traces = TraceFolder.of(settings, input.context());
    boolean automatic = request.ranks() == 0;
    int size =
        automatic
            ? slots.choose(Math.max(preferredRanks, input.getNumPartitions()), settings)
            : slots.check(request, settings);
    Placer placer = new Placer(size, slots::count, slots::perExecutor);
    Sizing sizing = new Sizing(automatic, size, Math.min(size, neededRanks));
    CallDisplay display = new CallDisplay(name, input.context(), supervisor.descriptions(), log);
    return new SparkGang(name, supervisor, slots, settings, traces, placer, sizing, false, display);
  }

  SparkGang resized(int size, Sizing sizes) {
    Placer other = new Placer(size, slots::count, slots::perExecutor);
    return new SparkGang(name, supervisor, slots, settings, traces, other, sizes, true, display);
  }

  int size() {
    return placer.size();
  }

  SparkScheduler scheduler() {
    return supervisor.scheduler();
  }

  SparkContext context() {
    return scheduler().context();
  }

  @Override
  public String toString() {
    return name + " on " + size() + (size() == 1 ? " rank" : " ranks");
  }

  <T, R> JavaRDD<R> lazyObjects(RDD<T> placed, GangFunction<T, R> body, ClassTag<R> tag) {
    GangStage stage = new GangStage(this, null);
    GangRdd<T, R> ranks = ranks(placed, body, stage);
    RankShuffledRDD<R> shuffle = new RankShuffledRDD<>(ranks, placed, size(), null, tag);
    stage.register(shuffle.shuffleId());
    return read(shuffle, stage, tag, true);
  }

  <T> JavaRDD<byte[]> lazyChunks(RDD<T> placed, GangFunction<T, byte[]> body) {
    GangStage stage = new GangStage(this, null);
    return read(chunks(placed, body, stage), stage, ScalaInterop.anyTag(), true);
  }

  private <T> RankShuffledRDD<byte[]> chunks(
      RDD<T> placed, GangFunction<T, byte[]> body, GangStage stage) {
    RankShuffledRDD<byte[]> shuffle =
        RankShuffledRDD.ofChunks(ranks(placed, body, stage), placed, size(), null);
    stage.register(shuffle.shuffleId());
    return shuffle;
  }

  private <T, R> GangRdd<T, R> ranks(RDD<T> placed, GangFunction<T, R> body, GangStage stage) {
    GangRdd<T, R> ranks =
        withProperty(CALL_SITE, toString(), () -> new GangRdd<>(placed, body, stage));
    ranks.setName(toString());
    // A stage that also computes the input has the input's resource profile already.
    if (scheduler().isDefault(scheduler().profileOf(placed))) {
      slots.applyTo(ranks);
    }
    return ranks;
  }

  /** Reads the output shuffle. If {@code guarded}, each task first asks the {@link RerunGuard}. */
  private <R> JavaRDD<R> read(
      RankShuffledRDD<R> shuffle, GangStage stage, ClassTag<R> tag, boolean guarded) {
    RerunGuard.Address guard = stage.guardAddress();
    int ranks = size();
    int[] starts = placer.resultStarts();
    RDD<Tuple2<Integer, R>> grouped =
        starts.length <= ranks ? new GroupedPartitionsRDD<>(shuffle, starts) : shuffle;
    JavaRDD<Tuple2<Integer, R>> checked =
        grouped
            .toJavaRDD()
            .mapPartitionsWithIndex(
                (i, records) -> {
                  IntConsumer check =
                      guarded ? attempt -> guard.checkMayRead(attempt, i) : any -> {};
                  return RankOutput.withoutMarkers(
                      records, ranks, starts[i + 1] - starts[i], check);
                },
                false);
    return new JavaPairRDD<>(checked.rdd(), ScalaInterop.anyTag(), tag).values();
  }

  /**
   * Runs the gang, and then others of the sizes that the slots allow, until one ends.
   *
   * @param collects whether to copy the output to the driver and delete the shuffle files
   */
  <T> EagerOutput runNow(
      Function<Placer, RDD<T>> input, GangFunction<T, byte[]> body, boolean collects) {
    EagerCall call = new EagerCall(new RetryPolicy(context().getConf()), new DriverCheckpoints());
    try {
      for (SparkGang gang = this; ; ) {
        GangStage stage = new GangStage(gang, call);
        Optional<EagerOutput> output = gang.launch(input.apply(gang.placer), body, stage, collects);
        if (output.isPresent()) {
          return output.get();
        }
        gang = stage.successor().orElseThrow();
      }
    } finally {
      display.end();
      // A context that has stopped deletes its files itself.
      if (!context().isStopped()) {
        call.checkpoints().close();
      }
    }
  }

  /** Runs the gang's job. Gives nothing if a gang of another size is to take over. */
  private <T> Optional<EagerOutput> launch(
      RDD<T> placed, GangFunction<T, byte[]> body, GangStage stage, boolean collects) {
    SmallOutput small = new SmallOutput(context(), size());
    RankShuffledRDD<byte[]> shuffle = chunks(placed, collects ? small.copying(body) : body, stage);
    Function<Boolean, JavaRDD<byte[]>> chunks =
        guarded -> read(shuffle, stage, ScalaInterop.anyTag(), guarded);
    String userText = context().getLocalProperty(DESCRIPTION);
    String description = userText == null ? toString() : userText + ": " + this;
    JavaFutureAction<?> job = withProperty(DESCRIPTION, description, shuffle::writeAsync);
    // Under dynamic allocation an executor stays for as long as it has shuffle files.
    Runnable removeFiles =
        () -> {
          placer.shuffles().forEach(scheduler()::removeShuffle);
          scheduler().removeShuffle(stage.shuffle());
        };
    boolean keepsFiles = false;
    try {
      job.get();
      List<byte[]> output = collects ? small.of(stage.attemptNumber()).orElse(null) : List.of();
      while (output == null) {
        int successes = stage.successes();
        var reading = withProperty(DESCRIPTION, description, chunks.apply(false)::collectAsync);
        job = reading;
        List<byte[]> read = reading.get();
        // If the gang ran again while its output was read, the parts may be of different attempts.
        output = stage.successes() == successes ? read : null;
      }
      stage.becomeLazy();
      keepsFiles = !collects;
      return Optional.of(new EagerOutput(chunks, output, removeFiles));
    } catch (InterruptedException e) {
      job.cancel(true);
      Thread.currentThread().interrupt();
      throw new CollectiveException(this + " was cancelled by an interrupt.", e);
    } catch (ExecutionException e) {
      if (stage.successor().isPresent()) {
        return Optional.empty();
      }
      throw stage.explain(Objects.requireNonNullElse(e.getCause(), e));
    } finally {
      if (!keepsFiles) {
        supervisor.afterJob(job.jobIds().get(0), removeFiles);
      }
    }
  }

  private <R> R withProperty(String key, String value, Supplier<R> action) {
    String before = context().getLocalProperty(key);
    context().setLocalProperty(key, value);
    try {
      return action.get();
    } finally {
      context().setLocalProperty(key, before);
    }
  }
}
