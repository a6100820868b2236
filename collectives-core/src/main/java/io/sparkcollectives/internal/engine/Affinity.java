package io.sparkcollectives.internal.engine;

import com.sun.jna.Function;
import com.sun.jna.NativeLibrary;
import com.sun.jna.NativeLong;
import io.sparkcollectives.internal.util.NativeFolder;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** Linux's calls for the cores that a thread may run on. Loading them takes about 0.1 s. */
final class Affinity {
  /** The C library's calls; null where they are not available. */
  static final @Nullable Affinity LINUX = load();

  /** The number of bits in the C library's cpu_set_t. */
  private static final int CORES = 1024;

  private final NativeLibrary process = NativeLibrary.getProcess();
  private final Function current = process.getFunction("sched_getcpu");
  private final Function get = process.getFunction("sched_getaffinity");
  private final Function set = process.getFunction("sched_setaffinity");

  private static @Nullable Affinity load() {
    try {
      NativeFolder.choose(System.getProperties());
      return new Affinity();
    } catch (LinkageError | RuntimeException e) {
      LoggerFactory.getLogger(Affinity.class).debug("Ranks that share a core cannot be parted", e);
      return null;
    }
  }

  /** The core that the calling thread runs on. */
  int core() {
    return current.invokeInt(new Object[0]);
  }

  /** Moves the calling thread to another allowed core, if any, and restores its affinity mask. */
  void leaveCore() {
    long[] allowed = new long[CORES / Long.SIZE];
    int core = core();
    if (core < 0 || !succeeds(get, allowed)) {
      return;
    }
    long[] others = allowed.clone();
    others[core / Long.SIZE] &= ~(1L << (core % Long.SIZE));
    if (succeeds(set, others)) {
      succeeds(set, allowed);
    }
  }

  private static boolean succeeds(Function call, long[] mask) {
    return call.invokeInt(new Object[] {0, new NativeLong(CORES / Byte.SIZE), mask}) == 0;
  }
}
