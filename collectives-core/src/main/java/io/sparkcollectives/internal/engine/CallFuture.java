package io.sparkcollectives.internal.engine;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The future of a call. Waiting for it drives the engine, just as the blocking call would. */
final class CallFuture<R> extends CompletableFuture<R> implements Callbacks.Completion {
  private final Engine engine;

  private final List<Request<?>> requests;
  private final Supplier<@Nullable R> value;

  /** The number of unfinished requests. Only the thread that drives the engine touches it. */
  private int unsettled;

  private volatile boolean joined;

  /** {@code value} supplies the result, once all requests have succeeded. */
  CallFuture(Engine engine, List<Request<?>> requests, Supplier<@Nullable R> value) {
    this.engine = engine;
    this.requests = requests;
    this.value = value;
    this.unsettled = requests.size();
  }

  void requestSettled() {
    if (--unsettled == 0) {
      engine.callbacks.add(this, joined);
    }
  }

  @Override
  public boolean hasNoCallbacks() {
    return !isDone() && getNumberOfDependents() == 0;
  }

  @Override
  public void publish() {
    try {
      requests.forEach(Request::result);
      complete(value.get());
    } catch (RuntimeException e) {
      completeExceptionally(e);
    }
  }

  private void drive() {
    if (!isDone()) {
      joined = true;
      requests.forEach(engine::await);
      engine.callbacks.publishHere(this);
    }
  }

  @Override
  public R join() {
    drive();
    return super.join();
  }

  @Override
  public R get() throws InterruptedException, ExecutionException {
    drive();
    return super.get();
  }

  @Override
  public <U> CompletableFuture<U> newIncompleteFuture() {
    return engine.callbacks.newDerived();
  }

  /** A call cannot be cancelled, because the peers depend on it. */
  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    return false;
  }
}
