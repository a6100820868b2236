package io.sparkcollectives.internal.gang;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.Tensor;
import io.sparkcollectives.internal.digest.ObjectDigester;
import io.sparkcollectives.internal.digest.RowDigester;
import io.sparkcollectives.internal.placement.Locality;
import io.sparkcollectives.internal.placement.Placement;
import io.sparkcollectives.internal.placement.RowPlacement;
import io.sparkcollectives.internal.spark.Lineage;
import io.sparkcollectives.internal.spark.RankShuffledRDD;
import io.sparkcollectives.internal.spark.RunsRDD;
import io.sparkcollectives.internal.spark.Scala;
import io.sparkcollectives.internal.spark.SparkScheduler;
import io.sparkcollectives.spi.Iterators;
import io.sparkcollectives.spi.Settings;
import io.sparkcollectives.spi.TensorBytes;
import io.sparkcollectives.spi.spark.Gang;
import io.sparkcollectives.spi.spark.GangFunction;
import io.sparkcollectives.spi.spark.GangRequest;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.types.StructType;
import scala.Tuple2;
import scala.reflect.ClassTag;

/** A gang as Spark's tasks. The core's own calls also launch objects, and run it eagerly. */
public final class SparkGang implements Gang {
  private static final String DESCRIPTION = "spark.job.description";
  private static final String CALL_SITE = "callSite.short";

  /** Brings the input to a gang's ranks, with {@link SparkGang#placement}. */
  public interface Input<T> {
    RDD<T> placedFor(SparkGang gang);
  }

  private final String name;
  private final SparkSupervisor supervisor;
  private final Slots slots;
  private final Settings settings;
  private final Optional<TraceFolder> traces;
  private final int size;
  private final boolean sizeIsOurs;
  private final Placement placement;
  private final List<Integer> outputShuffles = new CopyOnWriteArrayList<>();
  private volatile GangObserver observer = System.out::println;

  public static SparkGang of(GangRequest request, String name, SparkSession session, RDD<?> input) {
    return of(request, name, session, input, 1);
  }

  /** {@code wanted} counts as so many partitions, if the input has fewer. */
  public static SparkGang of(
      GangRequest request, String name, SparkSession session, RDD<?> input, int wanted) {
    return of(name, input, settings(request, session), request, wanted);
  }

  public static SparkGang of(GangRequest request, String name, RDD<?> input) {
    return of(
        name,
        input,
        SessionSettings.of(input.context()).overriddenBy(request.options()),
        request,
        1);
  }

  public static Settings settings(GangRequest request, SparkSession session) {
    return SessionSettings.of(session).overriddenBy(request.options());
  }

  public static void check(GangRequest request, SparkSession session) {
    SparkContext context = session.sparkContext();
    var unused = TraceFolder.of(settings(request, session), context);
    SparkSupervisor supervisor = SparkSupervisor.of(context);
    supervisor.slots(supervisor.scheduler().defaultProfile()).check(request);
  }

  private static SparkGang of(
      String name, RDD<?> input, Settings settings, GangRequest request, int wanted) {
    SparkSupervisor supervisor = SparkSupervisor.of(input.context());
    Slots slots = supervisor.slots(supervisor.scheduler().profileOf(input));
    Optional<TraceFolder> traces = TraceFolder.of(settings, input.context());
    int size =
        request.ranks() > 0
            ? slots.check(request)
            : slots.choose(Math.max(wanted, input.getNumPartitions()), settings);
    return new SparkGang(name, supervisor, slots, settings, traces, size, request.ranks() == 0);
  }

  private SparkGang(
      String name,
      SparkSupervisor supervisor,
      Slots slots,
      Settings settings,
      Optional<TraceFolder> traces,
      int size,
      boolean sizeIsOurs) {
    this.name = name;
    this.supervisor = supervisor;
    this.slots = slots;
    this.settings = settings;
    this.traces = traces;
    this.size = size;
    this.sizeIsOurs = sizeIsOurs;
    this.placement = new Placement(size);
  }

  @Override
  public boolean fits(RDD<?> input) {
    return placement.fits(input);
  }

  @Override
  public RDD<byte[]> inOrder(RDD<byte[]> chunks) {
    return placement.inOrder(chunks);
  }

  @Override
  public RDD<byte[]> addressed(JavaRDD<Tuple2<Integer, byte[]>> chunks) {
    return placement.addressed(chunks);
  }

  @Override
  public RDD<InternalRow> inOrder(JavaRDD<InternalRow> rows, StructType schema) {
    // A stage of its own would compute the input no sooner.
    boolean inPlace = size >= slots.count() || Lineage.isCached(rows.rdd());
    return RowPlacement.inOrder(rows, schema, placement, inPlace);
  }

  @Override
  public Waves inWaves(JavaRDD<InternalRow> rows, StructType schema) {
    RDD<InternalRow> input = rows.rdd();
    if (!Lineage.isCached(input) || fits(input) || !placement.canJoin(input)) {
      return new Waves(
          zip(List.of(inOrder(rows, schema))), List.of(IntStream.range(0, size).toArray()));
    }
    Locality locality = new Locality(Lineage.holders(input), size, slots.perExecutor());
    return new Waves(
        new RunsRDD<>(zip(List.of(input)), locality.runs(), locality.anchors()),
        List.of(locality.readers()));
  }

  @Override
  public <T> RDD<Iterator<T>> zip(List<RDD<T>> placed) {
    return RankInput.zip(placed);
  }

  @Override
  public int size() {
    return size;
  }

  @Override
  public String toString() {
    return name + " on " + size + (size == 1 ? " rank" : " ranks");
  }

  public Settings settings() {
    return settings;
  }

  public Placement placement() {
    return placement;
  }

  public void observe(GangObserver with) {
    observer = with;
  }

  GangObserver observer() {
    return observer;
  }

  /**
   * For when its job has ended, and nothing will read its result again. Under dynamic allocation an
   * executor stays for as long as it has shuffle files.
   */
  public void removeShuffles() {
    placement.shuffles().forEach(scheduler()::removeShuffle);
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

  /** Drops what a Scala closure holds needlessly, and refuses a function that cannot travel. */
  public static <F> F cleaned(SparkContext context, F function, String name) {
    SparkScheduler scheduler = new SparkScheduler(context);
    try {
      return scheduler.cleaned(function);
    } catch (Exception e) {
      throw new IllegalArgumentException(
          name
              + " cannot be sent to the executors; expected all that it captures to be serializable: "
              + e,
          e);
    }
  }

  /** The lazy result as objects, in the application's serializer. */
  public <T, R> JavaRDD<R> launch(RDD<T> placed, GangFunction<T, R> body, ClassTag<R> tag) {
    GangStage stage = lazyStage();
    GangRdd<T, R> ranks = ranks(placed, RerunGuard.reporting(body, ObjectDigester.of()), stage);
    return values(new RankShuffledRDD<>(ranks, placed, size, null, tag), stage, tag, true);
  }

  @Override
  public <T> JavaRDD<byte[]> launch(
      RDD<T> placed, GangFunction<T, byte[]> body, StructType schema) {
    return chunks(placed, RerunGuard.reporting(body, RowDigester.of(schema)), lazyStage(), true);
  }

  @Override
  public <T> JavaRDD<byte[]> launchTensors(RDD<T> placed, GangFunction<T, Tensor> body) {
    GangFunction<T, Tensor> reporting = RerunGuard.reporting(body, ObjectDigester.of());
    return chunks(
        placed,
        (comm, items) -> Iterators.flatMap(reporting.run(comm, items), TensorBytes::write),
        lazyStage(),
        true);
  }

  /** A lazy result that one rank gives alone, so that it cannot mix attempts. */
  public <T> JavaRDD<byte[]> launchValue(RDD<T> placed, GangFunction<T, byte[]> body) {
    return chunks(placed, body, lazyStage(), false);
  }

  private GangStage lazyStage() {
    GangStage.Shortage shortage = sizeIsOurs ? GangStage.Shortage.SHARE : GangStage.Shortage.WAIT;
    return stage(shortage, new RetryPolicy(context().getConf()));
  }

  private GangStage stage(GangStage.Shortage shortage, RetryPolicy retries) {
    return new GangStage(this, shortage, retries, new RerunGuard(placement.resultStarts()));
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
    int[] starts = placement.resultStarts();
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

  /** Runs the gang now, and gives all ranks' output in rank order. It leaves no shuffle behind. */
  public <T> List<byte[]> collect(Input<T> input, GangFunction<T, byte[]> body) {
    RetryPolicy retries = new RetryPolicy(context().getConf());
    SparkGang gang = this;
    while (true) {
      Optional<List<byte[]>> output = gang.collect(input.placedFor(gang), body, retries);
      if (output.isPresent()) {
        return output.get();
      }
      int fewer = Math.max(1, Math.min(gang.size - 1, slots.count()));
      gang = new SparkGang(name, supervisor, slots, settings, traces, fewer, true);
      gang.observe(observer);
    }
  }

  /** Empty if the cluster has become too small for this gang. */
  private <T> Optional<List<byte[]>> collect(
      RDD<T> placed, GangFunction<T, byte[]> body, RetryPolicy retries) {
    GangStage.Shortage shortage =
        sizeIsOurs ? GangStage.Shortage.RELAUNCH : GangStage.Shortage.WAIT;
    GangStage stage = stage(shortage, retries);
    JavaRDD<byte[]> result = chunks(placed, body, stage, false);
    String users = context().getLocalProperty(DESCRIPTION);
    String description = users == null ? toString() : users + ": " + this;
    JavaFutureAction<List<byte[]>> job =
        withProperty(DESCRIPTION, description, result::collectAsync);
    try {
      List<byte[]> output = job.get();
      // If the gang ran again while its output was read, the parts may be of different attempts.
      for (int known = 1; stage.successes() > known; output = job.get()) {
        known = stage.successes();
        job = withProperty(DESCRIPTION, description, result::collectAsync);
      }
      return Optional.of(output);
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
      supervisor.afterJob(job.jobIds().get(0), this::removeShuffles);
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
