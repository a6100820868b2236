package io.sparkcollectives.internal.util;

import com.google.common.util.concurrent.Uninterruptibles;
import java.io.Closeable;
import java.io.IOException;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Helpers for threads and clean-up, which never hide a failure or keep the JVM alive. */
public final class Resources {
  private Resources() {}

  public static Thread startDaemon(String name, Runnable body) {
    // Inherited thread locals would tie the thread to one Spark job's group and properties.
    Thread thread = new Thread(null, body, "collectives-" + name, 0, false);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  /** Waits briefly for a thread that has been told to end. Keeps the caller's interrupt flag. */
  public static void awaitEnd(Thread thread) {
    if (!thread.equals(Thread.currentThread())) {
      Uninterruptibles.joinUninterruptibly(thread, 2, TimeUnit.SECONDS);
    }
  }

  public static void closeQuietly(@Nullable Closeable resource) {
    try {
      if (resource != null) {
        resource.close();
      }
    } catch (IOException ignored) {
      // The resource is unusable either way, and an earlier failure matters more.
    }
  }
}
