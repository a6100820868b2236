package io.sparkcollectives.internal.engine;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;

/** The future of a call. Waiting for it drives the engine, just as the blocking call would. */
final class Pending<R> extends CompletableFuture<R> {
  private final Runnable driver;

  Pending(Runnable driver) {
    this.driver = driver;
  }

  void drive() {
    if (!isDone()) {
      driver.run();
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

  /** The peers count on the call, so it goes on. */
  @Override
  public boolean cancel(boolean mayInterruptIfRunning) {
    return false;
  }
}
