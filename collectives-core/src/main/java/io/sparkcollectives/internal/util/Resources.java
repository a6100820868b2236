package io.sparkcollectives.internal.util;

import java.io.Closeable;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Threads and clean-up that never hide a failure or keep the JVM alive. */
public final class Resources {
  private Resources() {}

  public static Thread startDaemon(String name, Runnable body) {
    // Inherited thread locals would tie the thread to one Spark job's group and properties.
    Thread thread = new Thread(null, body, "collectives-" + name, 0, false);
    thread.setDaemon(true);
    thread.start();
    return thread;
  }

  /** Waits for a thread that has been told to end; keeps the caller's interrupt flag. */
  public static void awaitEnd(Thread thread) {
    if (thread.equals(Thread.currentThread())) {
      return;
    }
    boolean interrupted = Thread.interrupted();
    try {
      thread.join(2000);
    } catch (InterruptedException e) {
      interrupted = true;
    }
    if (interrupted) {
      Thread.currentThread().interrupt();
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
