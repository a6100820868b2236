package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.spark.Reflective;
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

/** Tracks which stages belong to one query, and which of them have tasks running. */
final class QueryTracker extends SparkListener {
  private static final int ENDED_JOBS_KEPT = 1024;

  /** Adaptive execution and broadcasts make several jobs of one SQL query. */
  private record Job(String query, Set<Integer> stages) {}

  private final Map<Integer, Job> jobs = new HashMap<>();
  private final Map<Integer, Integer> runningTasksByStage = new HashMap<>();
  private final Map<Integer, Runnable> actionsByJob = new HashMap<>();
  private final Deque<Integer> endedJobs = new ArrayDeque<>();

  @Override
  public synchronized void onJobStart(SparkListenerJobStart event) {
    Properties properties = Objects.requireNonNullElseGet(event.properties(), Properties::new);
    jobs.put(
        event.jobId(),
        new Job(
            properties.getProperty("spark.sql.execution.root.id", "job " + event.jobId()),
            Set.copyOf(Reflective.STAGE_IDS.list(event, Integer.class))));
  }

  @Override
  public void onJobEnd(SparkListenerJobEnd event) {
    Runnable action;
    synchronized (this) {
      jobs.remove(event.jobId());
      endedJobs.add(event.jobId());
      if (endedJobs.size() > ENDED_JOBS_KEPT) {
        endedJobs.remove();
      }
      action = actionsByJob.remove(event.jobId());
    }
    if (action != null) {
      action.run();
    }
  }

  @Override
  public synchronized void onTaskStart(SparkListenerTaskStart event) {
    runningTasksByStage.merge(event.stageId(), 1, Integer::sum);
  }

  @Override
  public synchronized void onTaskEnd(SparkListenerTaskEnd event) {
    if (!event.reason().equals(org.apache.spark.Resubmitted$.MODULE$)) {
      runningTasksByStage.computeIfPresent(
          event.stageId(), (stage, tasks) -> tasks > 1 ? tasks - 1 : null);
    }
  }

  /** Runs an action on another thread once the job has ended. */
  synchronized void afterJob(int job, Runnable action) {
    if (endedJobs.contains(job)) {
      Resources.startDaemon("clean-up", action);
    } else {
      actionsByJob.put(job, action);
    }
  }

  /** Whether the stage's query has tasks running in any stage that passes the filter. */
  synchronized boolean isQueryBusy(int stage, Predicate<Integer> filter) {
    Set<String> queries =
        jobs.values().stream()
            .filter(job -> job.stages().contains(stage))
            .map(Job::query)
            .collect(Collectors.toSet());
    return jobs.values().stream()
        .filter(job -> queries.contains(job.query()))
        .flatMap(job -> job.stages().stream())
        .anyMatch(other -> runningTasksByStage.containsKey(other) && filter.test(other));
  }
}
