package io.sparkcollectives.mc2.internal.tiles;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.ElementType;
import io.sparkcollectives.blas.select.Devices;
import io.sparkcollectives.mc2.internal.arguments.Mc2Settings;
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
 * Accounts for this executor's weights outside the heap, and caches replicated weights. A replica
 * is prepared once, is shared by all tasks, and stays for a while after the last, for the next
 * query.
 */
public final class ExecutorWeights {
  /** Cached weights, least recently used first. */
  private static final Map<Object, CacheEntry> CACHE = new LinkedHashMap<>(16, 0.75f, true);

  private static long heldBytes;

  /**
   * The memory for weights outside the heap.
   *
   * @param enforced whether exceeding it kills the executor, so that further weights go on the heap
   */
  public record Budget(long bytes, boolean enforced) implements Serializable {
    /** Returns this budget unenforced, for a mesh, whose user has said where the weights go. */
    public Budget advisory() {
      return new Budget(bytes, false);
    }
  }

  /** Prepared weights, which are closed when they leave the cache. */
  public interface Held {
    void close();
  }

  /** Loads weights. {@code resident} says whether they may lie outside the heap. */
  public interface ReplicaLoader<T extends Held> {
    T load(boolean resident) throws IOException;
  }

  private static final class CacheEntry {
    final ReentrantLock loading = new ReentrantLock();
    volatile @Nullable Held weights;
    long bytes;
    int users;
    long releases;
    boolean keep;
  }

  private ExecutorWeights() {}

  /** Reserves a rank's shard until the rank ends. Returns whether it may lie outside the heap. */
  public static boolean admit(Rank rank, long bytes, Budget budget) {
    boolean resident = reserve(bytes, budget);
    var unused = rank.atEnd(() -> unreserve(resident ? bytes : 0));
    return resident;
  }

  /** Evicts unused weights until the bytes fit, and returns whether they are reserved. */
  private static synchronized boolean reserve(long bytes, Budget budget) {
    for (Map.Entry<Object, CacheEntry> each : List.copyOf(CACHE.entrySet())) {
      if (heldBytes + bytes > budget.bytes() && each.getValue().users == 0) {
        evict(each.getKey(), each.getValue());
      }
    }
    boolean resident = !budget.enforced() || heldBytes + bytes <= budget.bytes();
    heldBytes += resident ? bytes : 0;
    return resident;
  }

  private static synchronized void unreserve(long bytes) {
    heldBytes -= bytes;
  }

  /** Returns the cached weights for as long as the task runs. One task loads them for all. */
  @SuppressWarnings("unchecked")
  public static <T extends Held> T share(
      Rank task,
      Object weights,
      ElementType type,
      long bytes,
      Budget budget,
      ReplicaLoader<T> loader)
      throws IOException {
    Object key = List.of(weights, type, Devices.identity(task, type));
    CacheEntry entry = acquire(key);
    Duration keep = task.settings().get(Mc2Settings.KEEP_WEIGHTS);
    var unused = task.atEnd(() -> release(key, entry, keep));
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

  /** Removes weights from the cache after their device has failed, so that they load anew. */
  public static synchronized void discard(Held weights) {
    CACHE.values().removeIf(entry -> weights.equals(entry.weights));
  }

  private static synchronized CacheEntry acquire(Object key) {
    CacheEntry entry = CACHE.computeIfAbsent(key, unused -> new CacheEntry());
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

  /** Records a finished load, or gives back the reservation of a failed one. */
  private static synchronized void settle(CacheEntry entry, long reserved, boolean resident) {
    boolean loaded = entry.weights != null;
    entry.bytes = loaded ? reserved : 0;
    entry.keep = loaded && resident;
    heldBytes -= reserved - entry.bytes;
  }

  private static synchronized void release(Object key, CacheEntry entry, Duration keep) {
    long generation = ++entry.releases;
    if (--entry.users > 0) {
      return;
    } else if (!entry.keep || !entry.equals(CACHE.get(key))) {
      evict(key, entry);
      return;
    }
    CompletableFuture.delayedExecutor(keep.toMillis(), TimeUnit.MILLISECONDS, Runnable::run)
        .execute(() -> expire(key, entry, generation));
  }

  private static synchronized void expire(Object key, CacheEntry entry, long generation) {
    if (entry.users == 0 && entry.releases == generation) {
      evict(key, entry);
    }
  }

  private static void evict(Object key, CacheEntry entry) {
    CACHE.remove(key, entry);
    heldBytes -= entry.bytes;
    entry.bytes = 0;
    Held weights = entry.weights;
    entry.weights = null;
    if (weights != null) {
      weights.close();
    }
  }
}
