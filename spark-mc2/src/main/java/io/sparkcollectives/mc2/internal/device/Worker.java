package io.sparkcollectives.mc2.internal.device;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.engine.RankContext;
import io.sparkcollectives.internal.rendezvous.Failure;
import io.sparkcollectives.internal.settings.Settings;
import io.sparkcollectives.internal.util.Resources;
import io.sparkcollectives.internal.util.Unchecked;
import java.io.Closeable;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The thread that makes all calls of one driver. Vendors bind devices and errors to threads, and
 * some of their calls block without a limit; the rank only waits here, with its deadline.
 */
public final class Worker<D extends Driver> implements Closeable {
  private static final Duration POLL = Duration.ofMillis(50);

  private final RankContext rank;
  private final D driver;
  private final BlockingQueue<Runnable> tasks = new LinkedBlockingQueue<>();
  private final List<Worker<D>> helpers = new CopyOnWriteArrayList<>();
  private final CompletableFuture<@Nullable Void> ended = new CompletableFuture<>();
  private final Thread thread;
  private boolean serving = true;

  private Worker(RankContext rank, D driver) {
    this.rank = rank;
    this.driver = driver;
    this.thread = Resources.startDaemon("device", this::serve);
  }

  public static <D extends Driver> Worker<D> start(RankContext rank, D driver) {
    Worker<D> worker = new Worker<>(rank, driver);
    worker.orClose(() -> worker.run(Driver::open));
    return worker;
  }

  /** Another stream, which may use this one's memory and so ends before it. */
  Worker<D> startHelper(D other) {
    Worker<D> helper = new Worker<>(rank, other);
    helpers.add(helper);
    orClose(() -> helper.run(Driver::open));
    return helper;
  }

  public void orClose(Runnable setUp) {
    try {
      setUp.run();
    } catch (RuntimeException | Error e) {
      close();
      throw e;
    }
  }

  private void serve() {
    while (serving) {
      Unchecked.call(tasks::take).run();
    }
    helpers.forEach(helper -> helper.ended.join());
    driver.close();
    ended.complete(null);
  }

  <R> CompletableFuture<R> submit(Function<D, R> task) {
    return CompletableFuture.supplyAsync(
        () -> {
          if (driver.isAbandoned()) {
            throw new DeviceException("The device has been closed.");
          }
          return task.apply(driver);
        },
        tasks::add);
  }

  public <R> R call(Function<D, R> task) {
    return await(submit(task));
  }

  public void run(Consumer<D> task) {
    call(
        own -> {
          task.accept(own);
          return true;
        });
  }

  <R> R await(CompletableFuture<R> work) {
    long started = System.nanoTime();
    while (true) {
      try {
        return work.get(POLL.toMillis(), TimeUnit.MILLISECONDS);
      } catch (ExecutionException e) {
        throw Unchecked.rethrow(requireNonNull(e.getCause()));
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw rank.fail(Failure.Kind.FATAL, e).toException(e);
      } catch (TimeoutException stillBusy) {
        rank.member().checkAlive();
        if (System.nanoTime() - started > rank.settings().get(Settings.TIMEOUT).toNanos()) {
          throw rank.member()
              .abort(
                  Failure.Kind.TIMEOUT,
                  rank.member().seat()
                      + " timed out ("
                      + rank.settings().describe(Settings.TIMEOUT)
                      + ") waiting for its device.");
        }
      }
    }
  }

  /** Waits only briefly. A thread that is stuck in the vendor's code cleans up when it returns. */
  @Override
  public void close() {
    helpers.forEach(Worker::dismiss);
    dismiss();
    Resources.awaitEnd(thread);
  }

  private void dismiss() {
    driver.abandon();
    tasks.add(() -> serving = false);
  }
}
