package io.sparkcollectives.internal.gang;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.control.protocol.GangSpec;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.spark.SparkScheduler;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BooleanSupplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ExecutorResourceRequest;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.resource.TaskResourceRequest;

/** How many ranks of one resource profile a cluster can run at once: now, soon, and at most. */
final class ClusterSlots {
  private static final int UNKNOWN = Integer.MAX_VALUE;
  private static final Pattern LOCAL_CLUSTER =
      Pattern.compile("local-cluster\\[\\s*(\\d+)\\s*,\\s*(\\d+).*");

  /** We count on at most this many slots that are not there yet; ranks(...) may ask for more. */
  private static final int MAX_AUTOMATIC_SLOTS = 16;

  /** Executors that start together arrive within this time of each other. */
  private static final Duration SETTLING_TIME = Duration.ofSeconds(8);

  private final SparkScheduler scheduler;
  private final ResourceProfile profile;
  private final SparkContext context;
  private final SparkConf conf;
  private final PlaceholderJob placeholder;
  private int lastCount = -1;
  private long changedAt;

  ClusterSlots(SparkScheduler scheduler, ResourceProfile profile) {
    this.scheduler = scheduler;
    this.profile = profile;
    this.context = scheduler.context();
    this.conf = context.getConf();
    this.placeholder = new PlaceholderJob(context, this::applyTo);
  }

  /** Makes the RDD's tasks take slots of this kind. */
  void applyTo(RDD<?> rdd) {
    if (!scheduler.isDefault(profile)) {
      rdd.withResources(profile);
    }
  }

  /** Whether dynamic allocation is on. Spark's own test for that has no stable signature. */
  boolean isDynamic() {
    return conf.getBoolean("spark.dynamicAllocation.enabled", false)
        && (!context.isLocal() || conf.getBoolean("spark.dynamicAllocation.testing", false));
  }

  int count() {
    return scheduler.slots(profile);
  }

  /** The average number of slots on an executor. Spark lists the driver among the executors. */
  int perExecutor() {
    int executors = context.statusTracker().getExecutorInfos().length - 1;
    return Math.max(1, count() / Math.max(1, executors));
  }

  /** Gives the requested size, or refuses one that the cluster can never run. */
  int check(GangRequest request, Settings settings) {
    int ranks = request.ranks();
    int most = Math.max(count(), configuredMaximum());
    if (ranks > most) {
      throw new CollectiveException(
          String.format(
              Locale.ROOT,
              "The gang needs %d ranks at once, but the cluster has at most %d slots. Ask for fewer with %s, or %s.",
              ranks,
              most,
              request.mesh() ? "mesh(...)" : "ranks(...)",
              context.isLocal()
                  ? "use a master such as local[" + ranks + "]"
                  : "add executors or cores (spark.executor.cores, spark.executor.instances, spark.cores.max,"
                      + " spark.dynamicAllocation.maxExecutors)"));
    }
    double share = share(settings);
    if (share < 1 && ranks > cap(share)) {
      if (!isDynamic()) {
        await((int) Math.min(most, Math.ceil(ranks / share)), settings);
      }
      if (ranks > cap(share)) {
        throw new CollectiveException(
            "The gang needs %s ranks at once, but spark.collectives.maxSlotShare (%s) allows it %s of the slots. Ask for fewer, or leave ranks out."
                .formatted(ranks, share, cap(share)));
      }
    }
    return ranks;
  }

  /** A session or a call may lower the application's share of the slots, but not raise it. */
  private double share(Settings settings) {
    return Math.min(
        settings.get(GangSettings.MAX_SLOT_SHARE),
        GangRequest.applicationSettings(context).get(GangSettings.MAX_SLOT_SHARE));
  }

  /**
   * That share of the slots that there are, or under dynamic allocation of the most there may be.
   */
  private int cap(double share) {
    return Math.max(
        1, (int) (share * (isDynamic() ? Math.max(count(), configuredMaximum()) : count()) + 1e-9));
  }

  /** Chooses a size: a rank for each partition, up to the slots. Waits for starting executors. */
  int choose(int partitions, Settings settings) {
    int wanted = Math.max(1, Math.min(partitions, Rank.MAX_RANKS));
    double share = share(settings);
    int expected =
        Math.min(
            configuredMaximum(),
            isDynamic()
                ? Math.min(Math.min(wanted, MAX_AUTOMATIC_SLOTS), cap(share))
                : (int) Math.ceil(wanted / share));
    await(expected, settings);
    // With no executor yet, the job waits as a plain one does, and shrinks to those that come.
    return count() == 0
        ? Math.max(
            1,
            Math.min(
                wanted,
                isDynamic() ? expected : (int) (share * Math.min(expected, MAX_AUTOMATIC_SLOTS))))
        : Math.min(Math.min(wanted, count()), cap(share));
  }

  /** Waits until there are so many slots, or no more come, but at most for startTimeout. */
  private void await(int expected, Settings settings) {
    long deadline = System.nanoTime() + settings.get(CoreSettings.START_TIMEOUT).toNanos();
    AtomicBoolean waiting = new AtomicBoolean(expected > 1 && count() < expected);
    try {
      if (waiting.get() && isDynamic()) {
        restartClock();
        placeholder.fill(tasksFor(expected), waiting::get);
      }
      while (waiting.get()
          && count() < expected
          && !hasSettled()
          && System.nanoTime() - deadline < 0) {
        Thread.sleep(50);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CollectiveException("The wait for executors was cancelled by an interrupt.", e);
    } finally {
      waiting.set(false);
    }
  }

  private synchronized void restartClock() {
    lastCount = -1;
  }

  private synchronized boolean hasSettled() {
    int count = count();
    if (count != lastCount) {
      lastCount = count;
      changedAt = System.nanoTime();
    }
    return count > 0 && System.nanoTime() - changedAt > SETTLING_TIME.toNanos();
  }

  /** Asks for more executors if executorAllocationRatio is below 1, or a gang would lack slots. */
  void makeUpForRatio(GangSpec spec, BooleanSupplier joining) {
    int extra = tasksFor(spec.tasks()) - spec.tasks();
    if (isDynamic() && extra > 0 && count() < spec.tasks()) {
      placeholder.fill(extra, () -> joining.getAsBoolean() && count() < spec.tasks());
    }
  }

  private int tasksFor(int slots) {
    return (int)
        Math.ceil(slots / conf.getDouble("spark.dynamicAllocation.executorAllocationRatio", 1));
  }

  /** The most slots that the configuration allows, or UNKNOWN. */
  private int configuredMaximum() {
    if (context.isLocal()) {
      return count();
    }
    String master = context.master();
    double cores = conf.getInt("spark.cores.max", UNKNOWN);
    Matcher localCluster = LOCAL_CLUSTER.matcher(master);
    boolean standalone = localCluster.matches() || master.startsWith("spark://");
    if (localCluster.matches()) {
      double workers = Double.parseDouble(localCluster.group(1));
      cores = Math.min(cores, workers * Integer.parseInt(localCluster.group(2)));
    }
    String key = isDynamic() ? "spark.dynamicAllocation.maxExecutors" : "spark.executor.instances";
    int executors = conf.getInt(key, UNKNOWN);
    // A standalone master does not keep to spark.executor.instances.
    if (executors != UNKNOWN && (isDynamic() || !standalone)) {
      ExecutorResourceRequest profileCores = profile.executorResourcesJMap().get("cores");
      long executorCores =
          profileCores == null || scheduler.isDefault(profile)
              ? conf.getInt("spark.executor.cores", standalone ? UNKNOWN : 1)
              : profileCores.amount();
      double all = (double) executors * executorCores;
      cores = standalone ? Math.min(cores, all) : all;
    } else if (!standalone) {
      return UNKNOWN;
    }
    TaskResourceRequest cpus = profile.taskResourcesJMap().get("cpus");
    return cores >= UNKNOWN
        ? UNKNOWN
        : (int) (cores / (cpus == null ? conf.getDouble("spark.task.cpus", 1) : cpus.amount()));
  }
}
