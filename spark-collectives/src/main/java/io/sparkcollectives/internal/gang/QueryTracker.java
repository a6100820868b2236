package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.spark.SparkDriver;
import io.sparkcollectives.internal.util.Resources;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Properties;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerTaskEnd;
import org.apache.spark.scheduler.SparkListenerTaskStart;

/** Which stages belong to one query, and which of them are at work. */
final class QueryTracker extends SparkListener {
  private static final int ENDED_KEPT = 1024;

  /** Adaptive execution and broadcasts make several jobs of one SQL query. */
  private record Job(String query, Set<Integer> stages) {}

  private final Map<Integer, Job> jobs = new HashMap<>();
  private final Map<Integer, Integer> runningTasks = new HashMap<>();
  private final Map<Integer, Runnable> afterwards = new HashMap<>();
  private final Deque<Integer> ended = new ArrayDeque<>();

  @Override
  public synchronized void onJobStart(SparkListenerJobStart event) {
    Properties properties = Objects.requireNonNullElseGet(event.properties(), Properties::new);
    jobs.put(
        event.jobId(),
        new Job(
            properties.getProperty("spark.sql.execution.root.id", "job " + event.jobId()),
            Set.copyOf(SparkDriver.stagesOf(event))));
  }

  @Override
  public void onJobEnd(SparkListenerJobEnd event) {
    Runnable action;
    synchronized (this) {
      jobs.remove(event.jobId());
      ended.add(event.jobId());
      if (ended.size() > ENDED_KEPT) {
        ended.remove();
      }
      action = afterwards.remove(event.jobId());
    }
    if (action != null) {
      action.run();
    }
  }

  @Override
  public synchronized void onTaskStart(SparkListenerTaskStart event) {
    runningTasks.merge(event.stageId(), 1, Integer::sum);
  }

  @Override
  public synchronized void onTaskEnd(SparkListenerTaskEnd event) {
    if (!event.reason().equals(org.apache.spark.Resubmitted$.MODULE$)) {
      runningTasks.computeIfPresent(
          event.stageId(), (stage, tasks) -> tasks > 1 ? tasks - 1 : null);
    }
  }

  /** Runs an action, on another thread, once Spark has let go of a job. */
  synchronized void afterJob(int job, Runnable action) {
    if (ended.contains(job)) {
      Resources.startDaemon("clean-up", action);
    } else {
      afterwards.put(job, action);
    }
  }

  /** Whether tasks are running for the same query as a stage's, in a stage that is counted. */
  synchronized boolean isBusyBeside(int stage, Predicate<Integer> counted) {
    Set<String> queries =
        jobs.values().stream()
            .filter(job -> job.stages().contains(stage))
            .map(Job::query)
            .collect(Collectors.toSet());
    return jobs.values().stream()
        .filter(job -> queries.contains(job.query()))
        .flatMap(job -> job.stages().stream())
        .anyMatch(other -> runningTasks.containsKey(other) && counted.test(other));
  }
}
