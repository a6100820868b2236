package io.sparkcollectives.examples.input;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** How the lines of one text file become samples. */
interface TextFormat {
  /** Null for a line without data. Throws IllegalArgumentException with the cause alone. */
  @Nullable Sample read(long number, String line);

  /** The features' names; empty if they have only numbers. */
  List<String> features();
}
