package io.sparkcollectives.internal.gang;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.rank.RankIdentity;
import io.sparkcollectives.internal.digest.OutputDigest;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.gang.GangJob.GangFunction;
import io.sparkcollectives.internal.gang.RetryPolicy.Origin;
import io.sparkcollectives.internal.objects.ObjectCodec;
import io.sparkcollectives.internal.spark.SparkObjects;
import io.sparkcollectives.internal.spark.SparkTasks;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Unchecked;
import java.time.Duration;
import java.util.Iterator;
import java.util.NoSuchElementException;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;
import org.apache.spark.util.TaskFailureListener;
import org.jspecify.annotations.Nullable;
import scala.Tuple2;

/** Runs a rank inside its Spark task, and makes the task succeed or fail with the whole gang. */
final class RankTask implements TaskFailureListener, TaskCompletionListener {
  /** A task delays its failure this long, because Spark acts on the first one that it hears of. */
  private static final Duration FAILURE_DELAY = Duration.ofSeconds(1);

  private static final Duration CANCEL_LIMIT = Duration.ofMinutes(1);
  static final String PARTIAL_LAUNCH = "Spark launched only some ranks; all must run again.";
  private static final ThreadLocal<RankTask> CURRENT = new ThreadLocal<>();

  private final TaskSpec taskSpec;
  private final TaskContext task;
  private final int number;
  private final RankContext rank;

  /** Serializes the reading of input among ranks that share a task; null for a single rank. */
  private final @Nullable Object inputLock;

  private boolean failed;

  /** Must be called on the rank's own thread. */
  RankTask(TaskSpec taskSpec, TaskContext task, int number, @Nullable Object inputLock) {
    this.taskSpec = taskSpec;
    this.task = task;
    this.number = number;
    this.inputLock = inputLock;
    RankIdentity identity =
        new RankIdentity(
            taskSpec.token(),
            new Attempt(taskSpec.token().operation(), task.stageId(), task.stageAttemptNumber()),
            taskSpec.gang(),
            number,
            taskSpec.local() ? taskSpec.token().host() : SparkTasks.host(),
            SparkTasks.executorId(),
            () -> SparkTasks.isKilled(task));
    int cores = Math.max(1, task.cpus());
    this.rank =
        new RankContext(
            identity,
            taskSpec.settings(),
            cores,
            SparkTasks.resources(task),
            new RankCheckpoints(taskSpec.checkpoints(), taskSpec.settings()));
    CURRENT.set(this);
  }

  /** Joins the gang as the task's only rank, which runs on the task's thread. */
  static RankTask joinAlone(TaskSpec taskSpec, TaskContext task) {
    RankTask self = new RankTask(taskSpec, task, task.partitionId(), null);
    task.addTaskCompletionListener(self);
    task.addTaskFailureListener(self);
    self.join();
    return self;
  }

  /** Fails a task of an attempt that the driver has decided not to run. */
  static RuntimeException abort(TaskSpec taskSpec, TaskContext task) {
    if (taskSpec.step() == TaskSpec.TaskAction.AWAIT_CANCEL) {
      awaitKill(task, CANCEL_LIMIT);
    }
    throw Unchecked.rethrow(SparkTasks.failAttempt(task, taskSpec.shuffle(), PARTIAL_LAUNCH));
  }

  /** The rank that runs on the calling thread. */
  static RankTask current() {
    return requireNonNull(CURRENT.get(), "This thread is not a rank's.");
  }

  void join() {
    rank.join();
  }

  int number() {
    return number;
  }

  void report(OutputDigest digest) {
    taskSpec.guard().report(taskSpec.attempt(), number, digest);
  }

  /** Wraps the rank's input, so that an error in reading it makes the gang run again. */
  <T> Iterable<T> input(Callable<Iterator<T>> items) {
    return () -> watched(items, Origin.INPUT);
  }

  /** Gives the function's output, keyed for the shuffle. An error in the function ends the job. */
  <T, R> Iterator<Tuple2<Integer, R>> output(GangFunction<T, R> function, Iterable<T> items) {
    Communicator comm = GroupCommunicator.world(rank, ObjectCodec.lazy(SparkObjects::kryo));
    Callable<Iterator<R>> run =
        () -> Checks.present(function.run(comm, items), "The function's iterator");
    Iterator<R> values = watched(run, Origin.FUNCTION);
    return RankOutput.keyed(values, number, taskSpec.gang().size(), taskSpec.attempt());
  }

  private <T> Iterator<T> watched(Callable<Iterator<T>> source, Origin origin) {
    Iterator<T> items = call(source, origin);
    Callable<Boolean> hasNext = items::hasNext;
    Callable<T> next = items::next;
    return new Iterator<>() {
      private boolean ready;

      @Override
      public boolean hasNext() {
        ready = ready || call(hasNext, origin);
        return ready;
      }

      @Override
      public T next() {
        // Spark's row iterators fail unless hasNext is called first, which users may skip.
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        ready = false;
        return call(next, origin);
      }
    };
  }

  /** Reports an error to the gang at once, even if the gang's function goes on to catch it. */
  <V> V call(Callable<V> step, Origin origin) {
    try {
      if (origin != Origin.INPUT || inputLock == null) {
        return step.call();
      }
      synchronized (inputLock) {
        return step.call();
      }
    } catch (Throwable e) {
      rank.fail(RetryPolicy.kindOf(e, origin, task), e);
      throw Unchecked.rethrow(e);
    }
  }

  @Override
  public void onTaskFailure(TaskContext unused, Throwable error) {
    if (!failed) {
      failed = true;
      endTask(taskSpec, task, fail(error));
    }
  }

  /** Reports an error, and gives the gang's first failure, which may be an earlier one. */
  Failure fail(Throwable error) {
    return rank.fail(RetryPolicy.kindOf(error, Origin.SPARK, task), error);
  }

  /** Prepares a task's failure, so that Spark runs all tasks again if the gang may be retried. */
  static void endTask(TaskSpec taskSpec, TaskContext task, Failure first) {
    if (SparkTasks.hasLostInput(task)) {
      return;
    }
    // After a fatal error the driver kills the task, which spares the log a stack trace.
    if (first.isFatal() || first.kind() == Failure.Kind.LOST) {
      awaitKill(task, FAILURE_DELAY);
    }
    if (!first.isFatal() && taskSpec.gang().ordinaryTasks()) {
      var unused = SparkTasks.failAttempt(task, taskSpec.shuffle(), first.text());
    }
  }

  private static void awaitKill(TaskContext task, Duration limit) {
    long started = System.nanoTime();
    while (!SparkTasks.isKilled(task)
        && !Thread.currentThread().isInterrupted()
        && System.nanoTime() - started < limit.toNanos()) {
      LockSupport.parkNanos(Duration.ofMillis(20).toNanos());
    }
  }

  /** Runs after the task's output is written, so that no rank succeeds unless all have. */
  @Override
  public void onTaskCompletion(TaskContext unused) {
    try {
      if (!failed) {
        finish();
      }
    } catch (RuntimeException e) {
      onTaskFailure(task, e);
      throw e;
    } finally {
      leave();
    }
  }

  void finish() {
    rank.finish();
    synchronized (taskSpec) {
      taskSpec.accumulators().add(rank.callLog().report(false));
    }
  }

  void leave() {
    CURRENT.remove();
    rank.close();
  }
}
