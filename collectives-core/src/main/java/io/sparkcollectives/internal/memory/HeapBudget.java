package io.sparkcollectives.internal.memory;

import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/** Refuses work that an executor's heap cannot hold, before an attempt would kill the executor. */
public final class HeapBudget {
  /** The heap that Spark itself and the garbage collector need. */
  private static final long SPARE_BYTES = 96L << 20;

  private static final double USABLE = 0.9;

  /** The bytes that each thread, a task or a rank, has reserved. */
  private static final Map<Thread, Long> RESERVED = new ConcurrentHashMap<>();

  /** The heap is too small. A retry would not help, even if reading the input throws this. */
  public static final class TooLarge extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    TooLarge(String problem, String setting, String remedy) {
      super(problem + ". Raise " + setting + (remedy.isEmpty() ? "" : ", or " + remedy) + ".");
    }
  }

  private HeapBudget() {}

  /** The bytes that this JVM can give to large arrays, which live in its largest memory pool. */
  public static long capacity() {
    long largest =
        ManagementFactory.getMemoryPoolMXBeans().stream()
            .filter(pool -> pool.getType() == MemoryType.HEAP)
            .mapToLong(pool -> pool.getUsage().getMax())
            .max()
            .orElse(-1);
    long heap = Runtime.getRuntime().maxMemory();
    return Math.min(largest > 0 ? largest : heap, (long) (USABLE * heap) - SPARE_BYTES);
  }

  /**
   * Reserves heap for the calling thread, or throws {@link TooLarge}.
   *
   * @param what the work that needs the heap; starts the error message
   * @param remedy what would help besides more memory; may be empty
   * @param atEnd registers an action to run when the thread's task or rank ends
   */
  public static void reserve(long bytes, String what, String remedy, Consumer<Runnable> atEnd) {
    Thread thread = Thread.currentThread();
    long capacity = capacity();
    boolean first;
    synchronized (RESERVED) {
      long own = RESERVED.getOrDefault(thread, 0L);
      if (bytes <= own) {
        return;
      }
      long others = RESERVED.values().stream().mapToLong(need -> need).sum() - own;
      if (bytes > capacity - others) {
        String text =
            "%s needs %s of heap in one task, but the executor has room for %s"
                .formatted(what, describe(bytes), describe(capacity));
        String sharing = others > 0 ? ", of which its other tasks need " + describe(others) : "";
        throw new TooLarge(text + sharing, "spark.executor.memory", remedy);
      }
      first = RESERVED.put(thread, bytes) == null;
    }
    if (first) {
      atEnd.accept(() -> RESERVED.remove(thread));
    }
  }

  /** Throws {@link TooLarge} if a result exceeds the driver's {@link #capacity}. */
  public static void checkDriver(long bytes, long capacity, String what, String remedy) {
    if (bytes > capacity) {
      String text =
          "%s needs %s of heap on the driver, which has room for %s"
              .formatted(what, describe(bytes), describe(capacity));
      throw new TooLarge(text, "spark.driver.memory", remedy);
    }
  }

  private static String describe(long amount) {
    long bytes = Math.max(0, amount);
    return String.format(Locale.ROOT, "%,d bytes (%.3g GiB)", bytes, bytes / (double) (1 << 30));
  }
}
