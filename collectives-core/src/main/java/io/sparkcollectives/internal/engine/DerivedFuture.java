package io.sparkcollectives.internal.engine;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;

/** A future derived from a call's future, as by thenApply. Waiting for it has a deadline. */
final class DerivedFuture<R> extends CompletableFuture<R> {
  private final Callbacks callbacks;

  DerivedFuture(Callbacks callbacks) {
    this.callbacks = callbacks;
  }

  @Override
  public R join() {
    if (isDone()) {
      return super.join();
    }
    Callbacks.Wait wait = callbacks.beginJoin();
    try {
      return super.join();
    } finally {
      callbacks.end(wait);
    }
  }

  @Override
  public R get() throws InterruptedException, ExecutionException {
    if (isDone()) {
      return super.get();
    }
    Callbacks.Wait wait = callbacks.beginJoin();
    try {
      return super.get();
    } finally {
      callbacks.end(wait);
    }
  }

  @Override
  public <U> CompletableFuture<U> newIncompleteFuture() {
    return callbacks.newDerived();
  }
}
