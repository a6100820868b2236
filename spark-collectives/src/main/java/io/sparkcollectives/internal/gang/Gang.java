package io.sparkcollectives.internal.gang;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.placement.DealLog;
import io.sparkcollectives.internal.placement.Placement;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.internal.spark.RankShuffledRDD;
import io.sparkcollectives.internal.spark.Scala;
import io.sparkcollectives.internal.spark.Scheduler;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaFutureAction;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import scala.reflect.ClassTag;

/** One operation's ranks, as the driver launches them. */
public final class Gang {
  private static final String DESCRIPTION = "spark.job.description";
  private static final String CALL_SITE = "callSite.short";

  /** Brings the input to a gang's ranks, with {@link Gang#placement}. */
  public interface Input<T> {
    RDD<T> placedFor(Gang gang);
  }

  private final String name;
  private final SparkSupervisor supervisor;
  private final Slots slots;
  private final Settings settings;
  private final Optional<Traces> traces;
  private final int size;
  private final boolean sizeIsOurs;
  private final Placement placement;

  static Gang of(String name, RDD<?> input, Settings settings, int ranks) {
    SparkSupervisor supervisor = SparkSupervisor.of(input.context());
    Slots slots = supervisor.slots(supervisor.scheduler().profileOf(input));
    Optional<Traces> traces = Traces.of(settings, input.context());
    int size = ranks > 0 ? slots.check(ranks) : slots.choose(input.getNumPartitions(), settings);
    return new Gang(name, supervisor, slots, settings, traces, size, ranks == 0);
  }

  private Gang(
      String name,
      SparkSupervisor supervisor,
      Slots slots,
      Settings settings,
      Optional<Traces> traces,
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

  SparkSupervisor supervisor() {
    return supervisor;
  }

  Scheduler scheduler() {
    return supervisor.scheduler();
  }

  SparkContext context() {
    return scheduler().context();
  }

  Slots slots() {
    return slots;
  }

  Optional<Traces> traces() {
    return traces;
  }

  /** Drops what a Scala closure holds needlessly, and refuses a function that cannot travel. */
  public <F> F cleaned(F function, String name) {
    try {
      F cleaned = context().clean(function, false);
      // Spark's own check passes over Java's lambdas.
      context().env().closureSerializer().newInstance().serialize(cleaned, Scala.anyTag());
      return cleaned;
    } catch (Exception e) {
      throw new IllegalArgumentException(
          name
              + " cannot be sent to the executors; expected all that it captures to be serializable: "
              + e,
          e);
    }
  }

  /**
   * The lazy result, with rank r's output as partition r. It ends in a shuffle, which makes it an
   * ordinary RDD and lets Spark run the gang again.
   *
   * @param placed one partition for each rank
   */
  public <T, R> JavaRDD<R> launch(RDD<T> placed, Body<T, R> body, ClassTag<R> tag) {
    Launch launch = lazyLaunch(placement.log());
    GangRdd<T, R> ranks = ranks(placed, body, launch);
    return values(new RankShuffledRDD<>(ranks, placed, size, null, tag), launch, tag);
  }

  /** The same for chunks of bytes. */
  public <T> JavaRDD<byte[]> launch(RDD<T> placed, Body<T, byte[]> body) {
    return launchChunks(placed, body, placement.log());
  }

  /** The same for a result that does not depend on which rank had which item. */
  public <T> JavaRDD<byte[]> launchSum(RDD<T> placed, Body<T, byte[]> body) {
    return launchChunks(placed, body, Optional.empty());
  }

  private <T> JavaRDD<byte[]> launchChunks(
      RDD<T> placed, Body<T, byte[]> body, Optional<DealLog> deals) {
    Launch launch = lazyLaunch(deals);
    return values(chunks(placed, body, launch), launch, Scala.anyTag());
  }

  private Launch lazyLaunch(Optional<DealLog> deals) {
    Launch.Shortage shortage = sizeIsOurs ? Launch.Shortage.SHARE : Launch.Shortage.WAIT;
    return new Launch(this, shortage, new Retries(context().getConf()), deals);
  }

  private <T> RankShuffledRDD<byte[]> chunks(RDD<T> placed, Body<T, byte[]> body, Launch launch) {
    return RankShuffledRDD.ofChunks(ranks(placed, body, launch), placed, size, null);
  }

  private <T, R> GangRdd<T, R> ranks(RDD<T> placed, Body<T, R> body, Launch launch) {
    GangRdd<T, R> ranks =
        withProperty(CALL_SITE, toString(), () -> new GangRdd<>(placed, body, launch));
    ranks.setName(toString());
    // A stage in which the input is computed has its profile already.
    if (scheduler().isDefault(scheduler().profileOf(placed))) {
      slots.applyTo(ranks);
    }
    return ranks;
  }

  private <R> JavaRDD<R> values(RankShuffledRDD<R> shuffle, Launch launch, ClassTag<R> tag) {
    launch.admit(shuffle.shuffleId());
    int ranks = size;
    JavaPairRDD<Integer, R> unmarked =
        shuffle.toJavaRDD().mapPartitionsToPair(records -> RankOutput.unmarked(records, ranks));
    return new JavaPairRDD<>(unmarked.rdd(), Scala.anyTag(), tag).values();
  }

  /** Runs the gang now, and gives all ranks' output in rank order. It leaves no shuffle behind. */
  public <T> List<byte[]> collect(Input<T> input, Body<T, byte[]> body) {
    Retries retries = new Retries(context().getConf());
    Gang gang = this;
    while (true) {
      Optional<List<byte[]>> output = gang.collect(input.placedFor(gang), body, retries);
      if (output.isPresent()) {
        return output.get();
      }
      int fewer = Math.max(1, Math.min(gang.size - 1, slots.count()));
      gang = new Gang(name, supervisor, slots, settings, traces, fewer, true);
    }
  }

  /** Empty if the cluster has become too small for this gang. */
  private <T> Optional<List<byte[]>> collect(RDD<T> placed, Body<T, byte[]> body, Retries retries) {
    Launch.Shortage shortage = sizeIsOurs ? Launch.Shortage.RELAUNCH : Launch.Shortage.WAIT;
    Launch launch = new Launch(this, shortage, retries, Optional.empty());
    RankShuffledRDD<byte[]> shuffle = chunks(placed, body, launch);
    JavaRDD<byte[]> result = values(shuffle, launch, Scala.anyTag());
    String users = context().getLocalProperty(DESCRIPTION);
    String description = users == null ? toString() : users + ": " + this;
    JavaFutureAction<List<byte[]>> job =
        withProperty(DESCRIPTION, description, result::collectAsync);
    try {
      return Optional.of(job.get());
    } catch (InterruptedException e) {
      job.cancel(true);
      Thread.currentThread().interrupt();
      throw new CollectiveException(this + " was cancelled by an interrupt.", e);
    } catch (ExecutionException e) {
      if (launch.wantsRelaunch()) {
        return Optional.empty();
      }
      throw launch.explain(Objects.requireNonNullElse(e.getCause(), e));
    } finally {
      // Under dynamic allocation an executor stays for as long as it has shuffle files.
      List<Integer> shuffles =
          Stream.concat(placement.shuffles().stream(), Stream.of(shuffle.shuffleId())).toList();
      supervisor.afterJob(job.jobIds().get(0), () -> shuffles.forEach(scheduler()::removeShuffle));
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
