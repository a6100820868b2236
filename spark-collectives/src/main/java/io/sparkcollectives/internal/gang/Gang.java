package io.sparkcollectives.internal.gang;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.rendezvous.Terms;
import io.sparkcollectives.internal.rendezvous.TraceFile;
import io.sparkcollectives.internal.settings.Settings;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.SparkContext;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.rdd.ShuffledRDD;
import scala.reflect.ClassTag;

/** One operation's ranks, as the driver launches them. */
public final class Gang {
  private static final String DESCRIPTION = "spark.job.description";
  private static final String CALL_SITE = "callSite.short";

  private final SparkContext context;
  private final SparkSupervisor supervisor;
  private final Settings settings;
  private final int size;
  private final Launch launch;

  Gang(String name, SparkContext context, Settings settings, int ranks, int partitions) {
    this.context = context;
    this.supervisor = SparkSupervisor.of(context);
    this.settings = settings;
    Slots slots = supervisor.cluster();
    this.size = ranks > 0 ? slots.check(ranks) : slots.choose(partitions, settings);
    String label = name + " on " + size + (size == 1 ? " rank" : " ranks");
    this.launch =
        new Launch(label, Terms.of(size, settings, slots.isDynamic()), TraceFile.folder(settings));
  }

  public int size() {
    return size;
  }

  @Override
  public String toString() {
    return launch.label();
  }

  public Settings settings() {
    return settings;
  }

  /** Drops what a Scala closure holds needlessly, and refuses a function that cannot travel. */
  public <F> F cleaned(F function, String name) {
    try {
      F cleaned = context.clean(function, false);
      // Spark's own check passes over Java's lambdas.
      context.env().closureSerializer().newInstance().serialize(cleaned, Scala.anyTag());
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
   * @param placed one partition for each rank; see {@link Placement}
   */
  public <T, R> JavaRDD<R> launch(RDD<T> placed, Body<T, R> body, ClassTag<R> tag) {
    GangRdd<T, R> ranks =
        withProperty(CALL_SITE, launch.label(), () -> new GangRdd<>(placed, body, launch));
    ranks.setName(launch.label());
    ShuffledRDD<Integer, R, R> result =
        new ShuffledRDD<>(ranks, Placement.byRank(size), Scala.anyTag(), tag, tag);
    int shuffle = Scala.list(result, "dependencies", ShuffleDependency.class).get(0).shuffleId();
    ranks.give(
        new Orders(
            supervisor.admit(shuffle, launch, settings),
            launch.terms(),
            settings,
            Gauges.of(context)));
    return new JavaPairRDD<>(result, Scala.anyTag(), tag).values();
  }

  public <T, R> JavaRDD<R> launch(RDD<T> placed, Body<T, R> body) {
    return launch(placed, body, Scala.anyTag());
  }

  /** Runs the gang now, and gives all ranks' output in rank order. */
  public <T> List<byte[]> collect(RDD<T> placed, Body<T, byte[]> body) {
    JavaRDD<byte[]> result = launch(placed, body);
    String users = context.getLocalProperty(DESCRIPTION);
    String description = users == null ? launch.label() : users + ": " + launch.label();
    Future<List<byte[]>> job = withProperty(DESCRIPTION, description, result::collectAsync);
    try {
      return job.get();
    } catch (InterruptedException e) {
      job.cancel(true);
      Thread.currentThread().interrupt();
      throw new CollectiveException(launch.label() + " was cancelled by an interrupt.", e);
    } catch (ExecutionException e) {
      throw launch.explain(Objects.requireNonNullElse(e.getCause(), e));
    }
  }

  private <R> R withProperty(String name, String value, Supplier<R> action) {
    String before = context.getLocalProperty(name);
    context.setLocalProperty(name, value);
    try {
      return action.get();
    } finally {
      context.setLocalProperty(name, before);
    }
  }
}
