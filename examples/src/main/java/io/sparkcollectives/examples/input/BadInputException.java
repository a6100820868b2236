package io.sparkcollectives.examples.input;

import com.google.errorprone.annotations.FormatMethod;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** A fault of the user's data, which no retry can mend. */
public final class BadInputException extends IllegalArgumentException {
  private static final long serialVersionUID = 1;

  @FormatMethod
  public BadInputException(String format, @Nullable Object... arguments) {
    super(String.format(Locale.ROOT, format, arguments));
  }

  static BadInputException inCell(String column, String cell, String expected) {
    String content = cell.isEmpty() ? "is empty" : "holds '" + cell + "'";
    return new BadInputException("column '%s' %s; expected %s", column, content, expected);
  }
}
