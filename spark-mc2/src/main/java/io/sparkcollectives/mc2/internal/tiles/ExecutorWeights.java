package io.sparkcollectives.mc2.internal.tiles;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.select.Devices;
import io.sparkcollectives.mc2.internal.settings.Mc2Settings;
import io.sparkcollectives.spi.Rank;
import java.io.IOException;
import java.io.Serializable;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * The weights that this executor holds outside the heap. Replicated ones are prepared once and
 * shared by its tasks, and stay for a while after the last, for the next query.
 */
public final class ExecutorWeights {
  /** With the one that was used last at the end. */
  private static final Map<Object, Entry> SHARED = new LinkedHashMap<>(16, 0.75f, true);

  private static long heldBytes;

  /**
   * The room for weights outside the heap.
   *
   * @param enforced whether the executor is killed for more, so that the rest must go on the heap
   */
  public record Budget(long bytes, boolean enforced) implements Serializable {
    /** For a mesh, whose user has said where the weights go. */
    public Budget advisory() {
      return new Budget(bytes, false);
    }
  }

  /** Prepared weights. */
  public interface Held {
    void close();
  }

  /** {@code resident} says whether they may lie outside the heap. */
  public interface Loader<T extends Held> {
    T load(boolean resident) throws IOException;
  }

  private static final class Entry {
    final ReentrantLock loading = new ReentrantLock();
    volatile @Nullable Held weights;
    long bytes;
    int users;
    long releases;
    boolean keep;
  }

  private ExecutorWeights() {}

  /** Counts a rank's own share until the rank ends. Gives whether it may lie outside the heap. */
  public static boolean admit(Rank rank, long bytes, Budget budget) {
    boolean resident = reserve(bytes, budget);
    var unused = rank.atEnd(() -> giveBack(resident ? bytes : 0));
    return resident;
  }

  private static synchronized boolean reserve(long bytes, Budget budget) {
    for (Map.Entry<Object, Entry> each : List.copyOf(SHARED.entrySet())) {
      if (heldBytes + bytes > budget.bytes() && each.getValue().users == 0) {
        drop(each.getKey(), each.getValue());
      }
    }
    boolean resident = !budget.enforced() || heldBytes + bytes <= budget.bytes();
    heldBytes += resident ? bytes : 0;
    return resident;
  }

  private static synchronized void giveBack(long bytes) {
    heldBytes -= bytes;
  }

  /** The weights with that key, for as long as the task runs. One task loads them for all. */
  @SuppressWarnings("unchecked")
  public static <T extends Held> T share(
      Rank task, Object weights, ElementType type, long bytes, Budget budget, Loader<T> loader)
      throws IOException {
    Object key = List.of(weights, type, Devices.identity(task, type));
    Entry entry = enter(key);
    Duration keep = task.settings().get(Mc2Settings.KEEP_WEIGHTS);
    var unused = task.atEnd(() -> leave(key, entry, keep));
    lock(entry.loading, task);
    try {
      if (entry.weights == null) {
        boolean resident = reserve(bytes, budget);
        try {
          entry.weights = loader.load(resident);
        } finally {
          settle(entry, resident ? bytes : 0, resident);
        }
      }
      return (T) requireNonNull(entry.weights);
    } finally {
      entry.loading.unlock();
    }
  }

  /** After a device has failed, the next task opens it anew. */
  public static synchronized void discard(Held weights) {
    SHARED.values().removeIf(entry -> weights.equals(entry.weights));
  }

  private static synchronized Entry enter(Object key) {
    Entry entry = SHARED.computeIfAbsent(key, unused -> new Entry());
    entry.users++;
    return entry;
  }

  private static void lock(ReentrantLock lock, Rank task) {
    try {
      for (long since = System.nanoTime(); !lock.tryLock(50, TimeUnit.MILLISECONDS); ) {
        task.checkWait(since, "another task to load the weights");
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw task.fail(e);
    }
  }

  private static synchronized void settle(Entry entry, long reserved, boolean resident) {
    boolean loaded = entry.weights != null;
    entry.bytes = loaded ? reserved : 0;
    entry.keep = loaded && resident;
    heldBytes -= reserved - entry.bytes;
  }

  private static synchronized void leave(Object key, Entry entry, Duration keep) {
    long release = ++entry.releases;
    if (--entry.users > 0) {
      return;
    } else if (!entry.keep || !entry.equals(SHARED.get(key))) {
      drop(key, entry);
      return;
    }
    CompletableFuture.delayedExecutor(keep.toMillis(), TimeUnit.MILLISECONDS, Runnable::run)
        .execute(() -> expire(key, entry, release));
  }

  private static synchronized void expire(Object key, Entry entry, long release) {
    if (entry.users == 0 && entry.releases == release) {
      drop(key, entry);
    }
  }

  private static void drop(Object key, Entry entry) {
    SHARED.remove(key, entry);
    heldBytes -= entry.bytes;
    entry.bytes = 0;
    Held weights = entry.weights;
    entry.weights = null;
    if (weights != null) {
      weights.close();
    }
  }
}
