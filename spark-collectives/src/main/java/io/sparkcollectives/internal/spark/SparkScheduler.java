package io.sparkcollectives.internal.spark;

import java.util.Optional;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.scheduler.Pool;
import org.apache.spark.scheduler.SchedulingMode;
import org.apache.spark.scheduler.Stage;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import org.apache.spark.scheduler.TaskSetManager;
import scala.Option;

/** The driver's calls of the private API of Spark's scheduler. */
public record SparkScheduler(SparkContext context) {
  private static final String FIRST_POOL = "spark-collectives";

  public SparkScheduler {
    SparkProbe.check();
  }

  public void checkRunning() {
    context.assertNotStopped();
  }

  /** Runs Spark's closure cleaner, and throws if the closure is not serializable. */
  public <F> F cleaned(F function) {
    F cleaned = context.clean(function, false);
    // Spark's own check skips Java's lambdas.
    context.env().closureSerializer().newInstance().serialize(cleaned, ScalaInterop.anyTag());
    return cleaned;
  }

  /**
   * An attempt of a stage, at the moment that Spark submits it.
   *
   * @param tasks fewer than its partitions, if Spark has kept the output of some
   * @param afterFailure whether Spark has counted the attempt before as failed
   */
  public record Submitted(int stage, int number, int tasks, boolean afterFailure) {}

  /**
   * Gives the current attempt of the stage that writes a shuffle. It also clears Spark's count of
   * the stage's failures, because the caller keeps its own. Only the scheduler's thread may call
   * this.
   */
  public Optional<Submitted> takeOver(int shuffle) {
    Option<org.apache.spark.scheduler.ShuffleMapStage> found =
        context.dagScheduler().shuffleIdToMapStage().get(shuffle);
    if (found.isEmpty()) {
      return Optional.empty();
    }
    Stage stage = found.get();
    StageInfo latest = stage.latestInfo();
    boolean afterFailure = !stage.failedAttemptIds().isEmpty();
    stage.clearFailures();
    return Optional.of(
        new Submitted(stage.id(), latest.attemptNumber(), latest.numTasks(), afterFailure));
  }

  /** The resources that a stage would get if it ended in this RDD. */
  public ResourceProfile profileOf(RDD<?> rdd) {
    // Both calls only read the RDD's lineage, so any thread may make them.
    return context
        .dagScheduler()
        .mergeResourceProfilesForStage(
            context.dagScheduler().getShuffleDependenciesAndResourceProfiles(rdd)._2());
  }

  public ResourceProfile defaultProfile() {
    return context.resourceProfileManager().defaultResourceProfile();
  }

  public boolean isDefault(ResourceProfile profile) {
    return profile.id() == defaultProfile().id();
  }

  /** How many tasks of that profile today's executors could run at once. */
  public int slots(ResourceProfile profile) {
    return context.maxNumConcurrentTasks(profile);
  }

  /** The number of tasks that run on all executors. */
  public int runningTasks() {
    return context.taskScheduler() instanceof TaskSchedulerImpl tasks
        ? ScalaInterop.list(tasks.runningTasksByExecutors()).stream()
            .mapToInt(executor -> (Integer) executor._2())
            .sum()
        : 0;
  }

  /**
   * Whether no other work has or wants a slot. Only the scheduler's thread may call this, as it
   * submits a stage.
   */
  public boolean isIdle() {
    return runningTasks() == 0 && context.dagScheduler().runningStages().size() <= 1;
  }

  /**
   * Gives a stage's tasks the next free slots, as FIFO does. FAIR prefers the jobs that have fewer
   * slots, so a stream of short ones would keep a gang from ever getting its last.
   */
  public void serveFirst(int stage, int attempt) {
    if (!(context.taskScheduler() instanceof TaskSchedulerImpl scheduler)
        || !scheduler.schedulingMode().equals(SchedulingMode.FAIR())) {
      return;
    }
    synchronized (scheduler) {
      Pool first = (Pool) scheduler.rootPool().getSchedulableByName(FIRST_POOL);
      if (first == null) {
        first = new Pool(FIRST_POOL, SchedulingMode.FIFO(), Integer.MAX_VALUE, 1);
        scheduler.rootPool().addSchedulable(first);
      }
      Option<TaskSetManager> tasks = scheduler.taskSetManagerForAttempt(stage, attempt);
      if (tasks.isDefined() && !first.equals(tasks.get().parent())) {
        tasks.get().parent().decreaseRunningTasks(tasks.get().runningTasks());
        tasks.get().parent().removeSchedulable(tasks.get());
        first.addSchedulable(tasks.get());
        first.increaseRunningTasks(tasks.get().runningTasks());
      }
    }
  }

  public boolean isDecommissioning(String executor) {
    return context.taskScheduler().getExecutorDecommissionState(executor).isDefined();
  }

  public void replaceExecutor(String id) {
    context.killAndReplaceExecutor(id);
  }

  /** The number of map outputs that Spark has registered for a shuffle. */
  public int outputs(int shuffle) {
    return tracker().getNumAvailableOutputs(shuffle);
  }

  /** Makes the stage's next attempt run all its tasks. */
  public void forgetOutputs(int shuffle) {
    if (tracker().containsShuffle(shuffle)) {
      tracker().unregisterAllMapAndMergeOutput(shuffle);
    }
  }

  /** Deletes a shuffle's files, without waiting for the collector. No job may be using them. */
  public void removeShuffle(int shuffle) {
    if (!context.isStopped() && context.cleaner().isDefined()) {
      context.cleaner().get().doCleanupShuffle(shuffle, false);
    }
  }

  private MapOutputTrackerMaster tracker() {
    return (MapOutputTrackerMaster) context.env().mapOutputTracker();
  }
}
