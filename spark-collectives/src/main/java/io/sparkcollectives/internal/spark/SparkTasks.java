package io.sparkcollectives.internal.spark;

import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.shuffle.MetadataFetchFailedException;
import org.apache.spark.util.ShutdownHookManager;
import org.apache.spark.util.TaskCompletionListener;

/** What a task asks of Spark beyond its public API. */
public final class SparkTasks {
  private SparkTasks() {}

  /** The address at which other executors reach this one. */
  public static String host() {
    return SparkEnv.get().blockManager().blockManagerId().host();
  }

  public static String executorId() {
    return SparkEnv.get().executorId();
  }

  /** The application's. */
  public static SerializerInstance serializer() {
    return SparkEnv.get().serializer().newInstance();
  }

  /** Runs it when the calling thread's task ends. */
  public static void atEnd(Runnable action) {
    TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> action.run());
  }

  public static boolean isKilled(TaskContext task) {
    return task.isInterrupted();
  }

  public static boolean hasLostInput(TaskContext task) {
    return task.fetchFailed().isDefined();
  }

  public static boolean isShuttingDown() {
    return ShutdownHookManager.inShutdown();
  }

  /**
   * Makes this task's failure end its stage's attempt. Spark would retry an ordinary task alone,
   * but it runs a stage again after a fetch failure.
   *
   * @param shuffle the one that the task writes
   */
  public static Exception failAttempt(TaskContext task, int shuffle, String reason) {
    MetadataFetchFailedException failure = new MetadataFetchFailedException(shuffle, 0, reason);
    task.setFetchFailed(failure);
    return failure;
  }

  /** Lets the calling thread read the task's input, as the task's own thread can. */
  public static void adopt(TaskContext task) {
    org.apache.spark.TaskContext$.MODULE$.setTaskContext(task);
  }
}
