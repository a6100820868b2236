package io.sparkcollectives.internal.spark;

import java.util.Map;
import java.util.stream.Collectors;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.serializer.SerializerInstance;
import org.apache.spark.shuffle.MetadataFetchFailedException;
import org.apache.spark.util.ShutdownHookManager;
import org.apache.spark.util.TaskCompletionListener;

/** A task's calls of Spark's private API. */
public final class SparkTasks {
  private SparkTasks() {}

  /** The address at which other executors reach this one. */
  public static String host() {
    return SparkEnv.get().blockManager().blockManagerId().host();
  }

  public static String executorId() {
    return SparkEnv.get().executorId();
  }

  /** Makes an instance of the application's serializer. */
  public static SerializerInstance serializer() {
    return SparkEnv.get().serializer().newInstance();
  }

  /** Runs an action when the calling thread's task ends. */
  public static void atEnd(Runnable action) {
    TaskContext.get().addTaskCompletionListener((TaskCompletionListener) task -> action.run());
  }

  /** The first address of each resource that the task was given, such as a GPU's index. */
  public static Map<String, String> resources(TaskContext task) {
    return task.resourcesJMap().entrySet().stream()
        .filter(resource -> resource.getValue().addresses().length > 0)
        .collect(Collectors.toMap(Map.Entry::getKey, each -> each.getValue().addresses()[0]));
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
