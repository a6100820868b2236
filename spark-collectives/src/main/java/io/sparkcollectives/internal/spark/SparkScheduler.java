package io.sparkcollectives.internal.spark;

import java.util.Iterator;
import java.util.Optional;
import org.apache.spark.MapOutputTrackerMaster;
import org.apache.spark.SparkContext;
import org.apache.spark.rdd.RDD;
import org.apache.spark.resource.ResourceProfile;
import org.apache.spark.scheduler.Stage;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import scala.Option;

/** What the driver asks of Spark's scheduler beyond its public API. */
public record SparkScheduler(SparkContext context) {
  public SparkScheduler {
    SparkProbe.check();
  }

  public void checkRunning() {
    context.assertNotStopped();
  }

  /** Drops what a Scala closure holds needlessly, and throws if the rest cannot travel. */
  public <F> F cleaned(F function) {
    F cleaned = context.clean(function, false);
    // Spark's own check passes over Java's lambdas.
    context.env().closureSerializer().newInstance().serialize(cleaned, Scala.anyTag());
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
   * The attempt that writes a shuffle. It also makes Spark forget the stage's failures, for a
   * caller that keeps its own count. Only the scheduler's own thread may call this.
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
    // Both only read the RDD's lineage, so any thread may call them.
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

  public boolean isIdle() {
    if (!(context.taskScheduler() instanceof TaskSchedulerImpl tasks)) {
      return false;
    }
    Iterator<Object> counts = Scala.toJava(tasks.runningTasksByExecutors().valuesIterator());
    while (counts.hasNext()) {
      if ((Integer) counts.next() > 0) {
        return false;
      }
    }
    return true;
  }

  public void replaceExecutor(String id) {
    context.killAndReplaceExecutor(id);
  }

  /** How many tasks' output of a shuffle Spark counts on. */
  public int outputs(int shuffle) {
    return tracker().getNumAvailableOutputs(shuffle);
  }

  /** Makes the stage's next attempt run all its tasks. */
  public void forgetOutputs(int shuffle) {
    if (tracker().containsShuffle(shuffle)) {
      tracker().unregisterAllMapAndMergeOutput(shuffle);
    }
  }

  /** Does now what Spark does once the shuffle is garbage. No job may still be using it. */
  public void removeShuffle(int shuffle) {
    if (!context.isStopped() && context.cleaner().isDefined()) {
      context.cleaner().get().doCleanupShuffle(shuffle, false);
    }
  }

  private MapOutputTrackerMaster tracker() {
    return (MapOutputTrackerMaster) context.env().mapOutputTracker();
  }
}
