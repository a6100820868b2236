package io.sparkcollectives.internal.control.connect;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Explains an error that comes from the system's limit on open files. */
public final class OpenFiles {
  /** Built early, because reading the limit takes a file descriptor too. */
  private static final String REMEDY =
      "Its process has reached the limit on open files"
          + readLimit()
          + ". Each communicator keeps a connection for each pair of ranks that talk, until"
          + " the gang ends: call split once and reuse its result, or raise ulimit -n.";

  private OpenFiles() {}

  /** Loads this class while file descriptors are still free. */
  static void prepare() {}

  public static Optional<String> remedy(IOException error) {
    boolean atLimit = String.valueOf(error.getMessage()).contains("Too many open files");
    return atLimit ? Optional.of(REMEDY) : Optional.empty();
  }

  private static String readLimit() {
    try {
      Matcher limit =
          Pattern.compile("Max open files\\s+(\\d+)")
              .matcher(Files.readString(Path.of("/proc/self/limits")));
      return limit.find() ? ", " + limit.group(1) : "";
    } catch (IOException notLinux) {
      return "";
    }
  }
}
