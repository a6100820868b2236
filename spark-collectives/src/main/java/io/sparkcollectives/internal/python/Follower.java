package io.sparkcollectives.internal.python;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The driver's record of one eager call from Python: its gangs, their log and their failure. */
final class Follower {
  /** How many lines wait for a client that has fallen behind. */
  private static final int KEPT_LINES = 10_000;

  /** A client that has not asked for this long has gone. */
  private static final Duration FORGOTTEN = Duration.ofMinutes(10);

  private static final Duration LONGEST_WAIT = Duration.ofSeconds(20);
  private static final Map<String, Follower> ALL = new ConcurrentHashMap<>();

  /** {@code end} counts these lines and all before them. */
  record Lines(List<String> lines, int end) {}

  private final Deque<String> lines = new ArrayDeque<>();
  private final List<Runnable> cleanUps = new ArrayList<>();
  private volatile long askedAt = System.nanoTime();

  private int end;
  private boolean closed;

  private Follower() {}

  static Follower of(String id) {
    ALL.values().removeIf(known -> System.nanoTime() - known.askedAt > FORGOTTEN.toNanos());
    return ALL.computeIfAbsent(id, unused -> new Follower());
  }

  synchronized void atClose(Runnable cleanUp) {
    cleanUps.add(cleanUp);
  }

  synchronized void logged(String line) {
    lines.add(line);
    end++;
    dropBefore(end - KEPT_LINES);
    notifyAll();
  }

  private void dropBefore(int first) {
    while (!lines.isEmpty() && end - lines.size() < first) {
      lines.remove();
    }
  }

  /** Asking again gives them again, as Spark Connect repeats an analysis. */
  synchronized Lines from(int first, boolean waits) throws InterruptedException {
    askedAt = System.nanoTime();
    dropBefore(first);
    while (waits
        && lines.isEmpty()
        && !closed
        && System.nanoTime() - askedAt < LONGEST_WAIT.toNanos()) {
      wait(LONGEST_WAIT.toMillis());
    }
    return new Lines(List.copyOf(lines), end);
  }

  /** The shuffles of a job that is still being cancelled are left to Spark's cleaner. */
  synchronized void close(boolean jobHasEnded) {
    closed = true;
    if (jobHasEnded) {
      cleanUps.forEach(Runnable::run);
    }
    cleanUps.clear();
    notifyAll();
  }
}
