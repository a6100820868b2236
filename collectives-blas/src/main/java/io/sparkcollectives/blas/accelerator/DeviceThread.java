package io.sparkcollectives.blas.accelerator;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.spi.Rank;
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
 * The thread that makes all calls of one stream. Vendors bind devices and errors to threads, and
 * some of their calls block without a limit. A rank only waits for this thread, with its deadline.
 */
public final class DeviceThread<D extends DeviceStream> {
  private static final Duration POLL = Duration.ofMillis(50);
  private static final Duration CLOSE_LIMIT = Duration.ofSeconds(2);

  private final Rank rank;
  private final D stream;
  private final BlockingQueue<Runnable> tasks = new LinkedBlockingQueue<>();
  private final List<DeviceThread<D>> helpers = new CopyOnWriteArrayList<>();
  private final CompletableFuture<@Nullable Void> ended = new CompletableFuture<>();
  private boolean serving = true;

  private DeviceThread(Rank rank, D stream) {
    this.rank = rank;
    this.stream = stream;
    // Inherited thread locals would tie the thread to the job that started it.
    Thread thread = new Thread(null, this::serve, "collectives-device", 0, false);
    thread.setDaemon(true);
    thread.start();
  }

  public static <D extends DeviceStream> DeviceThread<D> start(Rank rank, D stream) {
    DeviceThread<D> deviceThread = new DeviceThread<>(rank, stream);
    deviceThread.closeOnFailure(() -> deviceThread.run(DeviceStream::open));
    return deviceThread;
  }

  /** Starts a further stream. It may use this stream's memory, so it is closed first. */
  DeviceThread<D> startHelper(D other) {
    DeviceThread<D> helper = new DeviceThread<>(rank, other);
    helpers.add(helper);
    closeOnFailure(() -> helper.run(DeviceStream::open));
    return helper;
  }

  void closeOnFailure(Runnable setUp) {
    try {
      setUp.run();
    } catch (RuntimeException | Error e) {
      close();
      throw e;
    }
  }

  private void serve() {
    while (serving) {
      try {
        tasks.take().run();
      } catch (InterruptedException ignored) {
        // Only requestStop ends this thread, which alone can free the device's memory.
      }
    }
    helpers.forEach(helper -> helper.ended.join());
    stream.close();
    ended.complete(null);
  }

  /** After requestStop a task fails at once, because in the queue it would wait for ever. */
  private synchronized <R> CompletableFuture<R> submit(Function<D, R> task) {
    return CompletableFuture.supplyAsync(
        () -> {
          stream.checkNotAbandoned();
          return task.apply(stream);
        },
        stream.abandoned ? Runnable::run : tasks::add);
  }

  /** Queues a task without waiting for it. */
  public CompletableFuture<Boolean> enqueue(Consumer<D> task) {
    return submit(
        ownStream -> {
          task.accept(ownStream);
          return true;
        });
  }

  public <R> R call(Function<D, R> task) {
    return await(submit(task));
  }

  public void run(Consumer<D> task) {
    await(enqueue(task));
  }

  <R> R await(CompletableFuture<R> work) {
    long started = System.nanoTime();
    while (true) {
      try {
        return work.get(POLL.toMillis(), TimeUnit.MILLISECONDS);
      } catch (ExecutionException e) {
        if (e.getCause() instanceof Error error) {
          throw error;
        }
        throw (RuntimeException) requireNonNull(e.getCause());
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw rank.fail(e);
      } catch (TimeoutException stillBusy) {
        rank.checkWait(started, "its device");
      }
    }
  }

  /** Waits only briefly. A thread that is stuck in the vendor's code cleans up when it returns. */
  public void close() {
    helpers.forEach(DeviceThread::requestStop);
    requestStop();
    // Unlike Thread.join, this also waits when the caller has been interrupted.
    ended.copy().completeOnTimeout(null, CLOSE_LIMIT.toMillis(), TimeUnit.MILLISECONDS).join();
  }

  private synchronized void requestStop() {
    stream.abandoned = true;
    tasks.add(() -> serving = false);
  }
}
