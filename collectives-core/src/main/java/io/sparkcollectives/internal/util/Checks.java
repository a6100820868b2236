package io.sparkcollectives.internal.util;

import com.google.errorprone.annotations.FormatMethod;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Argument checks, which throw IllegalArgumentException. */
public final class Checks {
  private Checks() {}

  /** Throws IllegalArgumentException with the formatted message unless the condition holds. */
  @FormatMethod
  public static void require(boolean condition, String format, @Nullable Object... arguments) {
    if (!condition) {
      throw badArgument(format, arguments);
    }
  }

  @FormatMethod
  public static IllegalArgumentException badArgument(String format, @Nullable Object... arguments) {
    return new IllegalArgumentException(String.format(Locale.ROOT, format, arguments));
  }

  public static <T> T present(@Nullable T value, String name) {
    if (value == null) {
      throw new IllegalArgumentException(name + " is null; a value is required.");
    }
    return value;
  }
}
