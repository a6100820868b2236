package io.sparkcollectives.internal.gang;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.placement.Placer;
import io.sparkcollectives.internal.rows.RowChunks;
import io.sparkcollectives.internal.spark.RankShuffledRDD;
import io.sparkcollectives.internal.spark.RunsRDD;
import io.sparkcollectives.internal.spark.Scala;
import io.sparkcollectives.internal.spark.SparkScheduler;
import io.sparkcollectives.spi.Settings;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import scala.Tuple2;
import scala.reflect.ClassTag;

/** A gang of one size as Spark's tasks: its stage, and the shuffle that it ends in. */
final class SparkGang {
  private static final String DESCRIPTION = "spark.job.description";
  private static final String CALL_SITE = "callSite.short";

  private final String name;
  private final SparkSupervisor supervisor;
  private final Slots slots;
  private final Settings settings;
  private final Optional<TraceFolder> traces;
  private final int size;
  private final boolean sizeIsOurs;
  private final Placer placer;
  private final List<Integer> outputShuffles = new CopyOnWriteArrayList<>();
  private final Consumer<String> log;

  /** Chooses the size. {@code wanted} counts as so many partitions, if the input has fewer. */
  static SparkGang of(
      String name,
      RDD<?> input,
      GangRequest request,
      Settings settings,
      int wanted,
      Consumer<String> log) {
    SparkSupervisor supervisor = SparkSupervisor.of(input.context());
    Slots slots = supervisor.slots(supervisor.scheduler().profileOf(input));
    Optional<TraceFolder> traces = TraceFolder.of(settings, input.context());
    int size =
        request.ranks() > 0
            ? slots.check(request)
            : slots.choose(Math.max(wanted, input.getNumPartitions()), settings);
    return new SparkGang(
        name, supervisor, slots, settings, traces, size, request.ranks() == 0, log);
  }

  private SparkGang(
      String name,
      SparkSupervisor supervisor,
      Slots slots,
      Settings settings,
      Optional<TraceFolder> traces,
      int size,
      boolean sizeIsOurs,
      Consumer<String> log) {
    this.name = name;
    this.supervisor = supervisor;
    this.slots = slots;
    this.settings = settings;
    this.traces = traces;
    this.size = size;
    this.sizeIsOurs = sizeIsOurs;
    this.log = log;
    this.placer = new Placer(size, slots::count, slots::perExecutor);
  }

  int size() {
    return size;
  }

  @Override
  public String toString() {
    return name + " on " + size + (size == 1 ? " rank" : " ranks");
  }

  Settings settings() {
    return settings;
  }

  Placer placer() {
    return placer;
  }

  void log(String line) {
    log.accept(line);
  }

  /**
   * For when its job has ended, and nothing will read its result again. Under dynamic allocation an
   * executor stays for as long as it has shuffle files.
   */
  private void removeShuffles() {
    placer.shuffles().forEach(scheduler()::removeShuffle);
    outputShuffles.forEach(scheduler()::removeShuffle);
  }

  SparkSupervisor supervisor() {
    return supervisor;
  }

  SparkScheduler scheduler() {
    return supervisor.scheduler();
  }

  SparkContext context() {
    return scheduler().context();
  }

  Slots slots() {
    return slots;
  }

  Optional<TraceFolder> traces() {
    return traces;
  }

  <T, R> JavaRDD<R> lazyObjects(RDD<T> placed, GangFunction<T, R> body, ClassTag<R> tag) {
    GangStage stage = lazyStage();
    return values(
        new RankShuffledRDD<>(ranks(placed, body, stage), placed, size, null, tag),
        stage,
        tag,
        true);
  }

  <T> JavaRDD<byte[]> lazyChunks(RDD<T> placed, GangFunction<T, byte[]> body) {
    return chunks(placed, body, lazyStage(), true);
  }

  private GangStage lazyStage() {
    return stage(false, new RetryPolicy(context().getConf()));
  }

  private GangStage stage(boolean eager, RetryPolicy retries) {
    return new GangStage(this, eager, retries, new RerunGuard(placer.resultStarts()));
  }

  /** Whether we have chosen the size, and so may go on with less. */
  boolean mayShrink() {
    return sizeIsOurs;
  }

  private <T> JavaRDD<byte[]> chunks(
      RDD<T> placed, GangFunction<T, byte[]> body, GangStage stage, boolean guarded) {
    RankShuffledRDD<byte[]> shuffle =
        RankShuffledRDD.ofChunks(ranks(placed, body, stage), placed, size, null);
    return values(shuffle, stage, Scala.anyTag(), guarded);
  }

  private <T, R> GangRdd<T, R> ranks(RDD<T> placed, GangFunction<T, R> body, GangStage stage) {
    GangRdd<T, R> ranks =
        withProperty(CALL_SITE, toString(), () -> new GangRdd<>(placed, body, stage));
    ranks.setName(toString());
    // A stage in which the input is computed has its profile already.
    if (scheduler().isDefault(scheduler().profileOf(placed))) {
      slots.applyTo(ranks);
    }
    return ranks;
  }

  private <R> JavaRDD<R> values(
      RankShuffledRDD<R> shuffle, GangStage stage, ClassTag<R> tag, boolean guarded) {
    stage.admit(shuffle.shuffleId());
    outputShuffles.add(shuffle.shuffleId());
    RerunGuard.Address guard = stage.guardAddress();
    int ranks = size;
    int[] starts = placer.resultStarts();
    RDD<Tuple2<Integer, R>> joined =
        starts.length <= ranks ? new RunsRDD<>(shuffle, starts) : shuffle;
    JavaRDD<Tuple2<Integer, R>> unmarked =
        joined
            .toJavaRDD()
            .mapPartitionsWithIndex(
                (i, records) ->
                    RankOutput.unmarked(
                        records,
                        ranks,
                        starts[i + 1] - starts[i],
                        guarded ? attempt -> guard.checkMayRead(attempt, i) : attempt -> {}),
                false);
    return new JavaPairRDD<>(unmarked.rdd(), Scala.anyTag(), tag).values();
  }

  <T> List<byte[]> collect(Function<Placer, RDD<T>> input, GangFunction<T, byte[]> body) {
    return runNow(input, body, true).collected();
  }

  <T> GangJob.Finished finish(
      Function<Placer, RDD<T>> input, GangFunction<T, byte[]> body, int fields) {
    Output output = runNow(input, body, false);
    return new GangJob.Finished(
        RowChunks.unpack(output.chunks(), fields), output.gang()::removeShuffles);
  }

  /** What an eager launch has given: its chunks, and a copy on the driver if that was asked for. */
  private record Output(SparkGang gang, JavaRDD<byte[]> chunks, List<byte[]> collected) {}

  /** Launches smaller gangs for as long as the cluster shrinks below them. */
  private <T> Output runNow(
      Function<Placer, RDD<T>> input, GangFunction<T, byte[]> body, boolean collects) {
    RetryPolicy retries = new RetryPolicy(context().getConf());
    SparkGang gang = this;
    while (true) {
      Optional<Output> output = gang.launch(input.apply(gang.placer), body, retries, collects);
      if (output.isPresent()) {
        return output.get();
      }
      int fewer = Math.max(1, Math.min(gang.size - 1, slots.count()));
      gang = new SparkGang(name, supervisor, slots, settings, traces, fewer, true, log);
    }
  }

  /** Empty if the cluster has become too small for this gang. */
  private <T> Optional<Output> launch(
      RDD<T> placed, GangFunction<T, byte[]> body, RetryPolicy retries, boolean collects) {
    GangStage stage = stage(true, retries);
    JavaRDD<byte[]> chunks = chunks(placed, body, stage, false);
    JavaRDD<byte[]> result =
        collects ? chunks : chunks.mapPartitions(unread -> Collections.emptyIterator());
    String users = context().getLocalProperty(DESCRIPTION);
    String description = users == null ? toString() : users + ": " + this;
    JavaFutureAction<List<byte[]>> job =
        withProperty(DESCRIPTION, description, result::collectAsync);
    boolean keepsFiles = false;
    try {
      List<byte[]> output = job.get();
      // If the gang ran again while its output was read, the parts may be of different attempts.
      for (int known = 1; stage.successes() > known; output = job.get()) {
        known = stage.successes();
        job = withProperty(DESCRIPTION, description, result::collectAsync);
      }
      stage.becomeLazy();
      keepsFiles = !collects;
      return Optional.of(new Output(this, chunks, output));
    } catch (InterruptedException e) {
      job.cancel(true);
      Thread.currentThread().interrupt();
      throw new CollectiveException(this + " was cancelled by an interrupt.", e);
    } catch (ExecutionException e) {
      if (stage.wantsRelaunch()) {
        return Optional.empty();
      }
      throw stage.explain(Objects.requireNonNullElse(e.getCause(), e));
    } finally {
      if (!keepsFiles) {
        supervisor.afterJob(job.jobIds().get(0), this::removeShuffles);
      }
    }
  }

  private <R> R withProperty(String name, String value, Supplier<R> action) {
    String before = context().getLocalProperty(name);
    context().setLocalProperty(name, value);
    try {
      return action.get();
    } finally {
      context().setLocalProperty(name, before);
    }
  }
}
