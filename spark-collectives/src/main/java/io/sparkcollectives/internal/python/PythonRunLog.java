package io.sparkcollectives.internal.python;

import com.google.common.cache.CacheBuilder;
import com.google.common.cache.CacheLoader;
import com.google.common.cache.LoadingCache;
import io.sparkcollectives.CollectiveException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Holds the log lines and the failure of one call of Python's {@code run} until Python asks. */
final class PythonRunLog {
  /** A client that falls further behind than this loses the oldest lines. */
  private static final int MAX_LINES = 10_000;

  private static final long MAX_WAIT_MILLIS = 20_000;

  /** Logs by id. A running client asks far more often than an entry expires. */
  private static final LoadingCache<String, PythonRunLog> LOGS =
      CacheBuilder.newBuilder()
          .expireAfterAccess(10, TimeUnit.MINUTES)
          .build(CacheLoader.from(PythonRunLog::new));

  private record Line(int number, String text) {}

  private final Deque<Line> lines = new ArrayDeque<>();
  private final List<Runnable> cleanUps = new ArrayList<>();
  private int nextNumber;
  private boolean closed;

  /** The gang's exception, of which Spark Connect may give its client only the beginning. */
  volatile @Nullable CollectiveException failure;

  static PythonRunLog of(String id) {
    return LOGS.getUnchecked(id);
  }

  synchronized void add(String line) {
    lines.add(new Line(nextNumber++, line));
    if (lines.size() > MAX_LINES) {
      lines.remove();
    }
    notifyAll();
  }

  /**
   * Drops the lines before number {@code first}, and gives the rest as rows (number, text). Asking
   * twice gives them twice, because Spark Connect analyses a query more than once.
   */
  synchronized List<List<?>> read(int first, boolean waits) throws InterruptedException {
    lines.removeIf(line -> line.number() < first);
    long deadline = System.currentTimeMillis() + MAX_WAIT_MILLIS;
    while (waits && lines.isEmpty() && !closed && System.currentTimeMillis() < deadline) {
      wait(MAX_WAIT_MILLIS);
    }
    return lines.stream().<List<?>>map(line -> List.of(line.number(), line.text())).toList();
  }

  synchronized void atClose(Runnable cleanUp) {
    cleanUps.add(cleanUp);
  }

  /** Wakes the reader. A job that is still being cancelled leaves its files to Spark's cleaner. */
  synchronized void close(boolean jobHasEnded) {
    closed = true;
    if (jobHasEnded) {
      cleanUps.forEach(Runnable::run);
    }
    cleanUps.clear();
    notifyAll();
  }
}
