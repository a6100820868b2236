package io.sparkcollectives.internal.gang;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.memory.HeapBudget;
import io.sparkcollectives.internal.settings.CoreSettings;
import io.sparkcollectives.internal.spark.SparkTasks;
import io.sparkcollectives.internal.util.Unchecked;
import io.sparkcollectives.spi.Rank;
import io.sparkcollectives.spi.Settings;
import java.io.IOException;
import java.io.Serializable;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.spark.TaskContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * The {@link Rank} of an ordinary task, for work that needs no gang. It always refers to the
 * calling thread's task, so a cache that an executor's tasks share may keep it.
 *
 * @param call names the work in errors
 */
public record SingleTaskRank(String call, Settings settings) implements Rank, Serializable {
  /** Bad data or a bad argument. The driver cancels the job, because a retry would not help. */
  static final class BadDataException extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    BadDataException(String message, Throwable cause) {
      super(message, Failure.isRefusal(cause) ? null : cause);
      // Spark would log the stack trace for each task.
      setStackTrace(new StackTraceElement[0]);
    }
  }

  @Override
  public String host() {
    return SparkTasks.host();
  }

  @Override
  public int cores() {
    return Math.max(1, TaskContext.get().cpus());
  }

  @Override
  public Optional<String> resource(String name) {
    return Optional.ofNullable(SparkTasks.resources(TaskContext.get()).get(name));
  }

  @Override
  public Runnable atEnd(Runnable cleanUp) {
    AtomicReference<@Nullable Runnable> pending = new AtomicReference<>(cleanUp);
    SparkTasks.atEnd(() -> Optional.ofNullable(pending.getAndSet(null)).ifPresent(Runnable::run));
    return () -> pending.set(null);
  }

  @Override
  public void reserveHeap(long bytes, String what, String remedy) {
    HeapBudget.reserve(bytes, what, remedy, SparkTasks::atEnd);
  }

  @Override
  public void checkAlive() {
    if (SparkTasks.isKilled(TaskContext.get())) {
      throw new CollectiveException(call + " was cancelled.");
    }
  }

  @Override
  public void checkWait(long since, String forWhat) {
    checkAlive();
    if (System.nanoTime() - since > settings.get(CoreSettings.TIMEOUT).toNanos()) {
      String limit = settings.describe(CoreSettings.TIMEOUT);
      throw new CollectiveException(
          "%s failed. %s timed out (%s) waiting for %s.".formatted(call, this, limit, forWhat));
    }
  }

  @Override
  public CollectiveException fail(Throwable error) {
    if (error instanceof CollectiveException
        || error instanceof BadDataException
        || error instanceof Error) {
      throw Unchecked.rethrow(error);
    }
    String text = call + " failed. " + this + " failed: " + error;
    if (error instanceof IllegalArgumentException) {
      throw new BadDataException(text, error);
    }
    return new CollectiveException(text, error);
  }

  @Override
  public CollectiveException failToRead(IOException error) {
    return fail(error);
  }

  @Override
  public void log(String line) {
    LoggerFactory.getLogger(SingleTaskRank.class).info("{}", line);
  }

  /** Spark itself shows how many of a job's ordinary tasks are done. */
  @Override
  public void progress(long done, long total, String text) {}

  @Override
  public void trace(String track, String name, long since) {}

  @Override
  public String toString() {
    return "partition " + TaskContext.get().partitionId() + " (" + host() + ")";
  }
}
