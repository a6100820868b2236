package io.sparkcollectives.internal.gang;

import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.spark.SparkTasks;
import io.sparkcollectives.internal.util.Generator;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.internal.util.Unchecked;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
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
final class SharedSlot<E> implements Generator<E> {
  private static final long POLL_MILLIS = 50;

  /** The rank waits for {@code written}, because it may reuse the record's objects. */
  private record Handover<E>(E record, Semaphore written) {}

  private final TaskSpec taskSpec;
  private final TaskContext task;
  private final Function<RankTask, Iterator<E>> output;

  /** Records on their way to the task's thread. An empty entry says that a rank has ended. */
  private final BlockingQueue<Optional<Handover<E>>> handovers = new LinkedBlockingQueue<>();

  private final List<Thread> threads = new ArrayList<>();
  private final Object inputLock = new Object();
  private volatile @Nullable Failure failure;
  private volatile @Nullable Throwable writeError;

  private @Nullable Handover<E> last;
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
      RankTask rank = new RankTask(taskSpec, task, number, inputLock);
      try {
        rank.join();
        handOver(output.apply(rank));
        rank.finish();
      } catch (Throwable e) {
        failure = rank.fail(e);
      } finally {
        rank.leave();
      }
    } catch (Throwable e) {
      failure = Failure.thrown(Failure.Kind.LOST, "rank " + number + " failed", e);
    } finally {
      handovers.add(Optional.empty());
    }
  }

  private void handOver(Iterator<E> records) throws InterruptedException {
    Semaphore written = new Semaphore(0);
    while (records.hasNext()) {
      handovers.add(Optional.of(new Handover<>(records.next(), written)));
      while (!written.tryAcquire(POLL_MILLIS, TimeUnit.MILLISECONDS)) {
        Throwable error = writeError;
        if (error != null) {
          throw Unchecked.rethrow(error);
        }
      }
    }
  }

  @Override
  public @Nullable E next() throws InterruptedException {
    if (last != null) {
      last.written().release();
      last = null;
    }
    // The wait ends, because every rank ends when the gang does or the task is killed.
    while (last == null && running > 0) {
      last = handovers.take().orElse(null);
      running -= last == null ? 1 : 0;
    }
    Failure first = failure;
    if (first != null) {
      throw first.toException(null);
    }
    return last == null ? null : last.record();
  }

  /** The ranks use the task's memory, so they must end before it does. */
  private void stop(Throwable error) {
    writeError = error;
    threads.forEach(Resources::awaitEnd);
    Failure first = failure;
    Failure.Kind kind = RetryPolicy.kindOf(error, RetryPolicy.Origin.SPARK, task);
    RankTask.endTask(
        taskSpec, task, first != null ? first : Failure.thrown(kind, "A task failed", error));
  }
}
