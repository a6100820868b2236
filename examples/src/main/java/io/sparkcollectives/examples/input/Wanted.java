package io.sparkcollectives.examples.input;

import java.io.Serializable;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What a job reads of each row. Columns are named in any letter case.
 *
 * @param column the label's or the key's
 * @param ignored columns that are not features
 * @param decimal the decimal mark of text files, or empty to find it out
 */
public record Wanted(Role role, String column, List<String> ignored, String decimal)
    implements Serializable {
  /** What the job does with the named column. */
  public enum Role {
    /** Nothing, and it need not exist. */
    UNUSED,
    NUMBER,
    /** 1 or true, against 0, -1 or false. */
    CLASS,
    /** Takes its text, and no features. */
    KEY
  }

  /** Where the named column stands, or -1, and where the features do. */
  record Columns(int named, int[] features) implements Serializable {}

  /** Columns without a name, such as the index that pandas writes, are not features. */
  Columns select(List<String> names) {
    int named = find(names, column);
    if (named < 0 && role != Role.UNUSED) {
      throw missing(names, column, role == Role.KEY ? "--column" : "--label");
    }
    Set<Integer> skipped = new HashSet<>(Set.of(named));
    for (String name : ignored) {
      if (find(names, name) < 0) {
        throw missing(names, name, "--ignore");
      }
      skipped.add(find(names, name));
    }
    int[] features =
        IntStream.range(0, names.size())
            .filter(i -> role != Role.KEY && !skipped.contains(i) && !names.get(i).isEmpty())
            .toArray();
    if (features.length == 0 && role != Role.KEY) {
      throw new IllegalArgumentException(
          "the columns are " + names + "; expected at least one feature");
    }
    return new Columns(named, features);
  }

  static int find(List<String> names, String name) {
    int[] found =
        IntStream.range(0, names.size()).filter(i -> names.get(i).equalsIgnoreCase(name)).toArray();
    if (found.length > 1) {
      throw new IllegalArgumentException(
          "there are " + found.length + " columns '" + name + "'; expected one");
    }
    return found.length == 0 ? -1 : found[0];
  }

  private static IllegalArgumentException missing(List<String> names, String name, String option) {
    return new IllegalArgumentException(
        "there is no column '"
            + name
            + "'; expected "
            + option
            + " to name one of "
            + names.stream().limit(20).toList()
            + (names.size() > 20 ? " and more" : ""));
  }

  /**
   * @param text the named column's; empty if there is none
   */
  Sample sample(String text, Numbers numbers, int @Nullable [] indices, double[] values) {
    if (role == Role.KEY && text.isEmpty()) {
      throw new IllegalArgumentException("column '" + column + "' is empty; expected a key");
    }
    double label =
        switch (role) {
          case UNUSED, KEY -> 0;
          case NUMBER -> numbers.parse(text, column);
          case CLASS -> classOf(text, numbers);
        };
    return new Sample(label, role == Role.KEY ? text : "", indices, values);
  }

  private double classOf(String text, Numbers numbers) {
    if (text.matches("(?i)true|false|yes|no")) {
      return text.matches("(?i)true|yes") ? 1 : 0;
    }
    double value = numbers.parse(text, column);
    if (value != 0 && Math.abs(value) != 1) {
      throw new IllegalArgumentException(
          "column '" + column + "' holds '" + text + "'; expected the class 1, or 0 or -1");
    }
    return Math.max(0, value);
  }
}
