package io.sparkcollectives.internal.gang;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.Communicator;
import io.sparkcollectives.internal.calls.GroupCommunicator;
import io.sparkcollectives.internal.control.protocol.Attempt;
import io.sparkcollectives.internal.control.protocol.Failure;
import io.sparkcollectives.internal.control.rank.RankIdentity;
import io.sparkcollectives.internal.digest.OutputDigest;
import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.objects.ObjectCodec;
import io.sparkcollectives.internal.spark.SparkObjects;
import io.sparkcollectives.internal.spark.SparkTasks;
import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.internal.util.Unchecked;
import java.time.Duration;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;
import org.apache.spark.util.TaskFailureListener;
import org.jspecify.annotations.Nullable;

/** Ties a rank to its Spark task: the task ends only as the whole gang does. */
final class RankTask implements TaskFailureListener, TaskCompletionListener {
  /** Time for the real cause of a loss to reach Spark, which acts on the first that it hears. */
  private static final Duration YIELD = Duration.ofSeconds(1);

  private static final Duration CANCEL_LIMIT = Duration.ofMinutes(1);
  private static final ThreadLocal<RankTask> CURRENT = new ThreadLocal<>();

  /** The gang's function, given the rank's communicator. */
  interface Work<R> {
    Iterator<R> run(Communicator comm) throws Exception;
  }

  private final TaskSpec taskSpec;
  private final TaskContext task;
  private final int number;
  private final RankContext rank;

  /** Held while the input is read, by ranks that share a task. */
  private final @Nullable Object inputLock;

  private boolean failed;

  /** Must be made on the rank's own thread. */
  RankTask(
      TaskSpec taskSpec,
      TaskContext task,
      int number,
      BooleanSupplier cancelled,
      @Nullable Object inputLock) {
    this.taskSpec = taskSpec;
    this.task = task;
    this.number = number;
    this.inputLock = inputLock;
    RankIdentity identity =
        new RankIdentity(
            taskSpec.token(),
            new Attempt(taskSpec.token().operation(), task.stageId(), task.stageAttemptNumber()),
            taskSpec.spec(),
            number,
            taskSpec.local() ? taskSpec.token().host() : SparkTasks.host(),
            SparkTasks.executorId(),
            cancelled);
    Map<String, String> resources = new HashMap<>();
    task.resourcesJMap()
        .forEach(
            (name, given) ->
                Stream.of(given.addresses())
                    .findFirst()
                    .ifPresent(address -> resources.put(name, address)));
    this.rank = new RankContext(identity, taskSpec.settings(), Math.max(1, task.cpus()), resources);
    CURRENT.set(this);
  }

  /** The one rank of a task, which runs on the task's thread. */
  static RankTask joinAlone(TaskSpec taskSpec, TaskContext task) {
    RankTask self =
        new RankTask(taskSpec, task, task.partitionId(), () -> SparkTasks.isKilled(task), null);
    task.addTaskCompletionListener(self);
    task.addTaskFailureListener(self);
    self.join();
    return self;
  }

  /** Ends a task of an attempt that is not to run. */
  static RuntimeException standDown(TaskSpec taskSpec, TaskContext task) {
    if (taskSpec.step() == TaskSpec.Step.AWAIT_CANCEL) {
      awaitKill(task, CANCEL_LIMIT);
    }
    throw Unchecked.rethrow(
        SparkTasks.failAttempt(
            task, taskSpec.shuffle(), "Spark launched only some ranks; all must run again."));
  }

  /** The rank whose thread this is. */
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

  int gangSize() {
    return taskSpec.spec().size();
  }

  /** The gang hears of an error here at once, even if its function catches it. */
  <V> V reading(Callable<V> read) {
    if (inputLock == null) {
      return reported(read, RetryPolicy.Origin.INPUT);
    }
    synchronized (inputLock) {
      return reported(read, RetryPolicy.Origin.INPUT);
    }
  }

  <T> Iterable<T> input(Callable<Iterator<T>> items) {
    return () -> {
      Iterator<T> each = reading(items);
      Callable<Boolean> hasNext = each::hasNext;
      return watched(() -> reading(hasNext), each, this::reading);
    };
  }

  <R> Iterator<R> output(Work<R> work) {
    Communicator comm = GroupCommunicator.world(rank, ObjectCodec.lazy(SparkObjects::kryo));
    Iterator<R> values = computing(() -> Checks.present(work.run(comm), "The function's iterator"));
    Callable<Boolean> hasNext = values::hasNext;
    return watched(() -> computing(hasNext), values, this::computing);
  }

  private <V> V computing(Callable<V> part) {
    return reported(part, RetryPolicy.Origin.FUNCTION);
  }

  private static <T> Iterator<T> watched(
      BooleanSupplier hasNext, Iterator<T> items, Function<Callable<T>, T> watch) {
    Callable<T> next = items::next;
    return new Iterator<>() {
      private boolean asked;

      @Override
      public boolean hasNext() {
        asked = asked || hasNext.getAsBoolean();
        return asked;
      }

      @Override
      public T next() {
        // Spark's iterators over rows fail unless they are asked first.
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        asked = false;
        return watch.apply(next);
      }
    };
  }

  private <V> V reported(Callable<V> part, RetryPolicy.Origin origin) {
    try {
      return part.call();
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

  /** Gives the gang's first failure, which is this error only if nothing was reported before. */
  Failure fail(Throwable error) {
    return rank.fail(RetryPolicy.kindOf(error, RetryPolicy.Origin.SPARK, task), error);
  }

  /** Makes Spark run all tasks again, if the gang may. */
  static void endTask(TaskSpec taskSpec, TaskContext task, Failure first) {
    if (SparkTasks.hasLostInput(task)) {
      return;
    }
    if (first.isFatal()) {
      // The driver is ending the job. Spark logs the stack of a task that fails before it is
      // killed.
      awaitKill(task, YIELD);
      return;
    }
    if (first.kind() == Failure.Kind.LOST) {
      awaitKill(task, YIELD);
    }
    if (taskSpec.spec().ordinaryTasks()) {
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
