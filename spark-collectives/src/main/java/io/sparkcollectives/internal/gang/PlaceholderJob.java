package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.spark.SparkTasks;
import io.sparkcollectives.internal.util.Resources;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.spark.SparkContext;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.RDD;

/** A job of idle tasks, which is what makes dynamic allocation start executors. */
final class PlaceholderJob {
  private static final long POLL_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

  private final SparkContext context;
  private final Consumer<RDD<?>> applyProfile;
  private final AtomicBoolean running = new AtomicBoolean();

  /** {@code applyProfile} gives the job's RDD the resource profile of the wanted executors. */
  PlaceholderJob(SparkContext context, Consumer<RDD<?>> applyProfile) {
    this.applyProfile = applyProfile;
    this.context = context;
  }

  /** Starts the job in the background, unless it is running. It ends when no longer needed. */
  void fill(int tasks, BooleanSupplier needed) {
    if (running.compareAndSet(false, true)) {
      Resources.startDaemon("placeholder", () -> run(tasks, needed));
    }
  }

  private void run(int tasks, BooleanSupplier needed) {
    try {
      context.setJobDescription("Collectives: waiting for executors");
      JavaRDD<Object> empty = new JavaSparkContext(context).parallelize(List.of(), tasks);
      applyProfile.accept(empty.rdd());
      Future<Void> job = empty.foreachPartitionAsync(unused -> idle());
      while (!job.isDone() && !context.isStopped() && needed.getAsBoolean()) {
        LockSupport.parkNanos(POLL_NANOS);
      }
      job.cancel(true);
    } finally {
      running.set(false);
    }
  }

  private static void idle() {
    while (!SparkTasks.isKilled(TaskContext.get())) {
      LockSupport.parkNanos(POLL_NANOS);
    }
  }
}
