package io.sparkcollectives.internal.gang;

import com.sun.jna.NativeLibrary;
import io.sparkcollectives.internal.util.NativeFolder;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * A line on standard error that is rewritten in a terminal. A file gets a plain line now and then.
 */
final class ConsoleLine {
  private static final String ERASE = "\r\033[K";

  /** A longer line would wrap in a usual terminal, and could not be erased. */
  private static final int WIDTH = 79;

  private static final Duration FILE_INTERVAL = Duration.ofSeconds(10);

  /** Found out on first use, which most calls never get to, because it loads JNA. */
  private @Nullable Boolean terminal;

  private boolean drawn;
  private long printedAt = System.nanoTime() - FILE_INTERVAL.toNanos();

  /** System.console would tell of standard input and output, and not of standard error. */
  private static boolean isTerminal() {
    try {
      NativeFolder.choose(System.getProperties());
      return NativeLibrary.getProcess().getFunction("isatty").invokeInt(new Object[] {2}) == 1;
    } catch (LinkageError e) {
      return false;
    }
  }

  void show(String line) {
    terminal = terminal == null ? isTerminal() : terminal;
    if (terminal) {
      System.err.print(ERASE + line.substring(0, Math.min(WIDTH, line.length())));
      drawn = true;
    } else if (System.nanoTime() - printedAt >= FILE_INTERVAL.toNanos()) {
      System.err.println(line);
      printedAt = System.nanoTime();
    }
  }

  void clear() {
    if (drawn) {
      System.err.print(ERASE);
      drawn = false;
    }
  }
}
