package io.sparkcollectives.internal.gang;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.spark.SparkTasks;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.internal.util.Unchecked;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskFailureListener;
import org.jspecify.annotations.Nullable;

/**
 * The output of several ranks that run in one task, because the cluster has shrunk. Each has a
 * thread of its own, and hands its records to the task's thread one at a time.
 */
final class SharedSlot<E> implements Iterator<E> {
  private static final long POLL_MILLIS = 50;

  /** The rank waits for {@code written}, because it may reuse the record's objects. */
  private record Handed<E>(E record, Semaphore written) {}

  private final TaskSpec taskSpec;
  private final TaskContext task;
  private final Function<RankTask, Iterator<E>> output;
  private final BlockingQueue<Optional<Handed<E>>> handed = new LinkedBlockingQueue<>();
  private final List<Thread> threads = new ArrayList<>();
  private final Object inputLock = new Object();
  private volatile @Nullable Failure failure;
  private volatile @Nullable Throwable writeError;
  private @Nullable Handed<E> ahead;
  private @Nullable Handed<E> last;
  private int running;

  SharedSlot(TaskSpec taskSpec, TaskContext task, Function<RankTask, Iterator<E>> output) {
    this.taskSpec = taskSpec;
    this.task = task;
    this.output = output;
    task.addTaskFailureListener((TaskFailureListener) (unused, error) -> stop(error));
    for (int number : taskSpec.ranksOf(task.partitionId())) {
      running++;
      threads.add(Resources.startDaemon("rank-" + number, () -> run(number)));
    }
  }

  private void run(int number) {
    SparkTasks.adopt(task);
    try {
      RankTask rank =
          new RankTask(taskSpec, task, number, () -> SparkTasks.isKilled(task), inputLock);
      try {
        rank.join();
        hand(output.apply(rank));
        rank.finish();
      } catch (Throwable e) {
        failure = rank.fail(e);
      } finally {
        rank.leave();
      }
    } catch (Throwable e) {
      failure = Failure.thrown(Failure.Kind.LOST, "rank " + number + " failed", e);
    } finally {
      handed.add(Optional.empty());
    }
  }

  private void hand(Iterator<E> records) throws InterruptedException {
    Semaphore written = new Semaphore(0);
    while (records.hasNext()) {
      handed.add(Optional.of(new Handed<>(records.next(), written)));
      while (!written.tryAcquire(POLL_MILLIS, TimeUnit.MILLISECONDS)) {
        Throwable error = writeError;
        if (error != null) {
          throw Unchecked.rethrow(error);
        }
      }
    }
  }

  @Override
  public boolean hasNext() {
    if (last != null) {
      last.written().release();
      last = null;
    }
    // Every rank ends when the gang does, or when the task is killed.
    while (ahead == null && running > 0) {
      ahead = Unchecked.call(handed::take).orElse(null);
      running -= ahead == null ? 1 : 0;
    }
    Failure first = failure;
    if (first != null) {
      throw first.toException(null);
    }
    return ahead != null;
  }

  @Override
  public E next() {
    if (!hasNext()) {
      throw new NoSuchElementException();
    }
    last = requireNonNull(ahead);
    ahead = null;
    return last.record();
  }

  /** The ranks use the task's memory, so they must end before it does. */
  private void stop(Throwable error) {
    writeError = error;
    threads.forEach(Resources::awaitEnd);
    RankTask.endTask(
        taskSpec,
        task,
        Objects.requireNonNullElseGet(
            failure,
            () ->
                Failure.thrown(
                    RetryPolicy.kindOf(error, RetryPolicy.Origin.SPARK, task),
                    "A task failed",
                    error)));
  }
}
