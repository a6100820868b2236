package io.sparkcollectives.internal.engine;

import io.sparkcollectives.CollectiveException;
import io.sparkcollectives.internal.util.Resources;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Completes a rank's futures, and so runs the user's callbacks, on a worker thread that moves no
 * data. Callbacks run one at a time and in order, because they may make collective calls. A
 * callback that blocks outside a call may be waiting for a later one, so a new worker takes over.
 */
final class Callbacks {
  /** Completes one future. Publishing it again runs those of its callbacks that have not begun. */
  interface Completion {
    void publish();

    /** Whether the future is incomplete and has no callbacks, so that any thread may publish it. */
    default boolean hasNoCallbacks() {
      return false;
    }
  }

  /** A period that a thread spends in a callback, or in the join of a derived future. */
  static final class Wait {
    private final long since = System.nanoTime();
    private final boolean inCallback;

    private Wait(boolean inCallback) {
      this.inCallback = inCallback;
    }
  }

  private final String threadName;

  /** Completions to publish. Each stays while it runs, so that a new worker resumes its future. */
  private final Set<Completion> due = new LinkedHashSet<>();

  private final Set<Wait> waits = new HashSet<>();
  private final List<DerivedFuture<?>> derived = new ArrayList<>();
  private int expected;
  private boolean stopped;
  private volatile @Nullable Thread worker;
  private volatile boolean workerInCall;

  /** The callback in which the last check found the worker parked. */
  private @Nullable Completion parkedIn;

  Callbacks(String threadName) {
    this.threadName = threadName;
  }

  /** Announces one {@link #add}. */
  synchronized void expect() {
    expected++;
    if (worker == null) {
      replaceWorker();
    }
  }

  /** Queues a completion. Wakes no worker if {@code joined}: the caller will publish it. */
  synchronized void add(Completion completion, boolean joined) {
    expected--;
    due.add(completion);
    if (!joined) {
      notifyAll();
    }
  }

  /** Whether every future has completed, and every callback returned. */
  synchronized boolean isIdle() {
    return expected == 0 && !isBusy();
  }

  /** Whether a callback is due or running, and so may yet make a call. */
  synchronized boolean isBusy() {
    return !due.isEmpty() || waits.stream().anyMatch(wait -> wait.inCallback);
  }

  /** Publishes on the calling thread, which has waited for the call itself. */
  void publishHere(Completion completion) {
    publishThoseWithoutCallbacks();
    run(completion);
  }

  /** Publishes the futures without callbacks, so that earlier calls are seen to be done first. */
  void publishThoseWithoutCallbacks() {
    if (worker == null) {
      return;
    }
    List<Completion> quiet;
    synchronized (this) {
      if (due.isEmpty()) {
        return;
      }
      quiet = due.stream().filter(Completion::hasNoCallbacks).toList();
    }
    quiet.forEach(this::run);
  }

  private void run(Completion completion) {
    Wait wait = begin(true);
    try {
      completion.publish();
    } finally {
      synchronized (this) {
        due.remove(completion);
        end(wait);
      }
    }
  }

  synchronized <R> CompletableFuture<R> newDerived() {
    DerivedFuture<R> future = new DerivedFuture<>(this);
    if (!stopped) {
      derived.add(future);
    }
    return future;
  }

  synchronized Wait beginJoin() {
    if (isWorker()) {
      replaceWorker();
    }
    return begin(false);
  }

  private synchronized Wait begin(boolean inCallback) {
    Wait wait = new Wait(inCallback);
    waits.add(wait);
    return wait;
  }

  synchronized void end(Wait wait) {
    waits.remove(wait);
  }

  /** Notes that the worker waits in a call. It is not replaced then: a call needs no callback. */
  void inCall(boolean inside) {
    if (isWorker()) {
      workerInCall = inside;
    }
  }

  private boolean isWorker() {
    return Thread.currentThread().equals(worker);
  }

  /** Replaces a worker that is blocked in a wait that we cannot intercept, such as on allOf. */
  synchronized void check() {
    derived.removeIf(CompletableFuture::isDone);
    if (!due.isEmpty()) {
      notifyAll(); // A joining thread may have come too early, or be stuck in a callback.
    }
    Thread thread = worker;
    boolean parked =
        thread != null
            && !workerInCall
            && (thread.getState() == Thread.State.WAITING
                || LockSupport.getBlocker(thread) != null);
    Completion running = parked && !due.isEmpty() ? due.iterator().next() : null;
    if (running != null && running.equals(parkedIn)) {
      replaceWorker();
    } else {
      parkedIn = running;
    }
  }

  synchronized boolean hasWaitedLongerThan(long nanos) {
    long now = System.nanoTime();
    return waits.stream().anyMatch(wait -> now - wait.since > nanos);
  }

  /** Abandons the running callbacks, and fails the derived futures to release their waiters. */
  synchronized void giveUp(CollectiveException reason) {
    waits.clear();
    for (DerivedFuture<?> future : derived) {
      due.add(() -> future.completeExceptionally(reason));
    }
    derived.clear();
    replaceWorker();
  }

  /** Ends the worker. Call it only once {@link #isIdle} holds. */
  void stop() {
    Thread last;
    synchronized (this) {
      stopped = true;
      derived.clear();
      last = worker;
      worker = null;
      notifyAll();
    }
    if (last != null) {
      Resources.awaitEnd(last);
    }
  }

  private void replaceWorker() {
    parkedIn = null;
    workerInCall = false;
    worker = Resources.startDaemon(threadName, this::work);
    notifyAll();
  }

  private void work() {
    for (Completion next = take(); next != null; next = take()) {
      run(next);
    }
  }

  /** Waits for the next completion; null once this thread is no longer the worker. */
  private synchronized @Nullable Completion take() {
    while (isWorker() && due.isEmpty()) {
      try {
        wait();
      } catch (InterruptedException ignored) {
        // A callback has left the interrupt flag set, which must not end the worker.
      }
    }
    return isWorker() ? due.iterator().next() : null;
  }
}
