package io.sparkcollectives.internal.settings;

import io.sparkcollectives.internal.util.Checks;
import java.time.Duration;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** One named setting, with its default and its parser. */
public record Setting<T>(
    String name, String fallback, String expected, Function<String, Optional<T>> parser) {
  private static final Pattern DURATION =
      Pattern.compile("(\\d{1,9}(?:\\.\\d{1,9})?)\\s*(ms|s|m|min|h|d)?");

  /** Nanosecond arithmetic on anything longer would overflow. */
  private static final Duration LONGEST = Duration.ofDays(36500);

  T parse(String text) {
    return parser
        .apply(text.trim())
        .orElseThrow(
            () -> Checks.badArgument("Setting '%s' is '%s'; expected %s.", name, text, expected));
  }

  static Setting<Duration> duration(String name, String fallback) {
    return new Setting<>(
        name,
        fallback,
        "a positive time such as 500ms, 30s, 5min, 2h or 1d",
        Setting::parseDuration);
  }

  static Setting<String> choice(String name, String... values) {
    return new Setting<>(
        name,
        values[0],
        "one of " + String.join(", ", values),
        text -> Stream.of(values).filter(text::equalsIgnoreCase).findAny());
  }

  /** The empty text stands for "not set". */
  static Setting<String> text(String name) {
    return new Setting<>(name, "", "text", Optional::of);
  }

  static Setting<Integer> integer(String name, int fallback, int least) {
    return new Setting<>(
        name,
        String.valueOf(fallback),
        "a whole number of at least " + least,
        text ->
            Optional.of(text)
                .filter(t -> t.matches("\\d{1,9}"))
                .map(Integer::valueOf)
                .filter(n -> n >= least));
  }

  private static Optional<Duration> parseDuration(String text) {
    Matcher match = DURATION.matcher(text.toLowerCase(Locale.ROOT));
    if (!match.matches()) {
      return Optional.empty();
    }
    // A bare number means seconds, as in Spark's own timeouts.
    long unit =
        switch (Objects.requireNonNullElse(match.group(2), "s")) {
          case "ms" -> 1;
          case "s" -> 1000;
          case "h" -> 3_600_000;
          case "d" -> 86_400_000;
          default -> 60_000;
        };
    long millis =
        Math.min(Math.round(Double.parseDouble(match.group(1)) * unit), LONGEST.toMillis());
    return millis > 0 ? Optional.of(Duration.ofMillis(millis)) : Optional.empty();
  }
}
