package io.sparkcollectives.internal.python;

import static java.util.stream.Collectors.joining;

import com.google.common.base.Throwables;
import io.sparkcollectives.CollectiveException;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A gang's failure as the fields that Python makes its {@code CollectiveError} from.
 *
 * @param message the cause, without Java's stack frames
 * @param pythonTraceback the worker's traceback; empty unless a Python function raised
 * @param javaTrace the failure's whole text
 */
record FailureReport(String message, String pythonTraceback, String javaTrace) {
  /** Stands between the rank and the traceback in the text of a Python function's failure. */
  static final String IN_PYTHON = " failed in Python:\n";

  // Of a lazy gang's failure Spark keeps only text, and so does Spark Connect of any exception.
  private static final Pattern QUOTE_START =
      Pattern.compile(
          "(?:Collectives|Mc2)\\.\\w+(?:\\(.*?\\))?(?: on \\d+ ranks?)? failed\\. |^\\("
              + Pattern.quote(CollectiveException.class.getName())
              + "\\) ");
  private static final Pattern QUOTE_END =
      Pattern.compile("(?m) SQLSTATE: \\w{5}$|^(?:Driver|JVM) stacktrace:");
  private static final Pattern THROWN =
      Pattern.compile(
          "(?s)((?:rank|partition) \\d+ \\(.*?\\)) failed: (?:[\\w$]+\\.)*([\\w$]+): (.*)");

  /** Finds a gang's failure among the causes of an exception. */
  static Optional<FailureReport> among(Throwable error) {
    return Throwables.getCausalChain(error).stream()
        .flatMap(
            cause ->
                cause instanceof CollectiveException own
                    ? Optional.of(of(String.valueOf(own.getMessage()))).stream()
                    : quotedIn(String.valueOf(cause.getMessage())).stream())
        .findFirst();
  }

  /** Finds a gang's failure in the message of one of Spark's exceptions. */
  static Optional<FailureReport> quotedIn(String message) {
    Matcher start = QUOTE_START.matcher(message);
    return start.find() ? Optional.of(of(message.substring(start.end()))) : Optional.empty();
  }

  /** Reports the message of a {@link CollectiveException}. */
  static FailureReport of(String failure) {
    String text = QUOTE_END.split(failure, 2)[0].strip();
    int end = text.indexOf(IN_PYTHON) + IN_PYTHON.length();
    return text.contains(IN_PYTHON)
        ? new FailureReport(text.substring(0, end), text.substring(end), failure)
        : new FailureReport(summary(text), "", failure);
  }

  /** Drops stack frames and causes that say nothing new, and puts the exception's text first. */
  private static String summary(String text) {
    String first = text.lines().findFirst().orElse("");
    String kept =
        text.lines()
            .filter(line -> !line.contains("\tat ") && !line.contains("\t... "))
            .filter(line -> !line.startsWith("Caused by: ") || !first.contains(line.substring(11)))
            .collect(joining("\n"));
    return THROWN.matcher(kept).matches()
        ? THROWN.matcher(kept).replaceFirst("$3 [$2 on $1]")
        : kept;
  }

  List<?> fields() {
    return List.of(message, pythonTraceback, javaTrace);
  }
}
