package io.sparkcollectives.internal.memory;

import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;

/** Refuses work that an executor's heap cannot hold, before trying would end the executor. */
public final class HeapBudget {
  /** What Spark itself and the collector need. */
  private static final long SPARE_BYTES = 96L << 20;

  private static final double USABLE = 0.9;

  /** What each task, or each rank that shares one, has said that it needs. */
  private static final Map<Thread, Long> NEEDS = new ConcurrentHashMap<>();

  /** Running again would not help, even where an input throws it. */
  public static final class TooLarge extends IllegalArgumentException {
    private static final long serialVersionUID = 1;

    TooLarge(String problem, String setting, String remedy) {
      super(problem + ". Raise " + setting + (remedy.isEmpty() ? "" : ", or " + remedy) + ".");
    }
  }

  private HeapBudget() {}

  /** What this JVM can give to large arrays, which live in the largest part of its heap. */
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
   * Notes that the calling thread needs that much.
   *
   * @param what starts the message
   * @param remedy what would help besides more memory, or nothing
   * @param atEnd is given what to run when the thread's task or rank ends
   */
  public static void reserve(long bytes, String what, String remedy, Consumer<Runnable> atEnd) {
    Thread thread = Thread.currentThread();
    long capacity = capacity();
    boolean first;
    synchronized (NEEDS) {
      long own = NEEDS.getOrDefault(thread, 0L);
      if (bytes <= own) {
        return;
      }
      long others = NEEDS.values().stream().mapToLong(need -> need).sum() - own;
      if (bytes > capacity - others) {
        String text =
            "%s needs %s of heap in one task, but the executor has room for %s"
                .formatted(what, describe(bytes), describe(capacity));
        String sharing = others > 0 ? ", of which its other tasks need " + describe(others) : "";
        throw new TooLarge(text + sharing, "spark.executor.memory", remedy);
      }
      first = NEEDS.put(thread, bytes) == null;
    }
    if (first) {
      atEnd.accept(() -> NEEDS.remove(thread));
    }
  }

  /** The same for a result that goes to a driver of that {@link #capacity}. */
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
