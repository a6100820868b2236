package io.sparkcollectives.internal.settings;

import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The ports that a listener may take; 0 to 0 lets the system choose. */
public record PortRange(int first, int last) {
  private static final Pattern RANGE = Pattern.compile("(\\d{1,5})(?:\\s*-\\s*(\\d{1,5}))?");

  static Optional<PortRange> parse(String text) {
    Matcher match = RANGE.matcher(text);
    if (!match.matches()) {
      return Optional.empty();
    }
    int first = Integer.parseInt(match.group(1));
    int last = match.group(2) == null ? first : Integer.parseInt(match.group(2));
    boolean valid = first <= last && last <= 65535 && (first > 0 || last == 0);
    return valid ? Optional.of(new PortRange(first, last)) : Optional.empty();
  }
}
