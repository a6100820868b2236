package io.sparkcollectives.spi;

import io.sparkcollectives.internal.util.Checks;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * One named setting.
 *
 * @param fallback the default, as text
 * @param expected describes the valid values, for error messages
 */
public record Setting<T>(
    String name, String fallback, String expected, Function<String, Optional<T>> parser) {
  private static final Pattern DURATION =
      Pattern.compile("(\\d{1,18}(?:\\.\\d{1,9})?)\\s*(|us|ms|s|m|min|h|d)");

  /** The longest duration. Nanosecond arithmetic on a longer one would overflow. */
  private static final long LONGEST_MILLIS = TimeUnit.DAYS.toMillis(36500);

  /** Parses a value, or throws an IllegalArgumentException that says what is expected. */
  public T parse(String text) {
    return parser
        .apply(text.trim())
        .orElseThrow(
            () -> Checks.badArgument("Setting '%s' is '%s'; expected %s.", name, text, expected));
  }

  public static Setting<Duration> duration(String name, String fallback) {
    String expected = "a positive time such as 500ms, 30s, 5min, 2h or 1d";
    return new Setting<>(name, fallback, expected, Setting::parseDuration);
  }

  public static Setting<Boolean> flag(String name, boolean fallback) {
    return oneOf(name, List.of(fallback, !fallback));
  }

  /** A choice of values, each written as its {@code toString}. The first is the default. */
  public static <T> Setting<T> oneOf(String name, List<T> values) {
    List<String> words =
        values.stream().map(value -> value.toString().toLowerCase(Locale.ROOT)).toList();
    Function<String, Optional<T>> parser =
        text -> values.stream().filter(value -> value.toString().equalsIgnoreCase(text)).findAny();
    return new Setting<>(name, words.get(0), "one of " + String.join(", ", words), parser);
  }

  /** A setting with no default, for which the empty text means "not set". */
  public static <T> Setting<Optional<T>> optional(String name, Function<String, T> read) {
    return new Setting<>(
        name,
        "",
        "text",
        text -> Optional.of(Optional.of(text).filter(t -> !t.isEmpty()).map(read)));
  }

  public static Setting<Integer> integer(String name, int fallback, int least) {
    Function<String, Optional<Integer>> parser =
        text ->
            text.matches("\\d{1,9}") && Integer.parseInt(text) >= least
                ? Optional.of(Integer.valueOf(text))
                : Optional.empty();
    return new Setting<>(
        name, String.valueOf(fallback), "a whole number of at least " + least, parser);
  }

  /** Spark's notation, in which a bare number means seconds. Rounds up to whole milliseconds. */
  private static Optional<Duration> parseDuration(String text) {
    Matcher match = DURATION.matcher(text.toLowerCase(Locale.ROOT));
    if (!match.matches()) {
      return Optional.empty();
    }
    TimeUnit unit =
        switch (match.group(2)) {
          case "us" -> TimeUnit.MICROSECONDS;
          case "ms" -> TimeUnit.MILLISECONDS;
          case "m", "min" -> TimeUnit.MINUTES;
          case "h" -> TimeUnit.HOURS;
          case "d" -> TimeUnit.DAYS;
          default -> TimeUnit.SECONDS;
        };
    long millis =
        (long) Math.ceil(Double.parseDouble(match.group(1)) * unit.toMicros(1) / 1000 - 1e-9);
    Duration time = Duration.ofMillis(Math.min(millis, LONGEST_MILLIS));
    return millis > 0 ? Optional.of(time) : Optional.empty();
  }
}
