package io.sparkcollectives.examples.input;

import io.sparkcollectives.examples.input.InputOptions.LabelType;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/** The positions of a table's label, or -1 if it has none, and of its features. */
record ColumnSelection(int label, int[] features) {
  private static final int MAX_NAMES_SHOWN = 20;

  /** An index that pandas wrote is no feature: it has no name, or is in {@code pandasIndexes}. */
  static ColumnSelection of(List<String> names, Set<String> pandasIndexes, InputOptions options) {
    boolean keysOnly = options.labelType == LabelType.KEY;
    int label =
        options.labelType == LabelType.UNUSED && options.label == null
            ? find(names, options.labelColumn())
            : require(names, options.labelColumn(), keysOnly ? "--column" : "--label");
    Set<Integer> skipped = new HashSet<>(Set.of(label));
    for (String name : options.ignored) {
      skipped.add(require(names, name, "--ignore"));
    }
    int[] features =
        IntStream.range(0, names.size())
            .filter(i -> !keysOnly && !skipped.contains(i) && !pandasIndexes.contains(names.get(i)))
            .filter(i -> !names.get(i).matches("|Unnamed: \\d+"))
            .toArray();
    if (features.length == 0 && !keysOnly) {
      throw new BadInputException("the columns are %s; expected at least one feature", names);
    }
    return new ColumnSelection(label, features);
  }

  /** Returns the position of the column with this name in any letter case, or -1. */
  static int find(List<String> names, String name) {
    int[] found =
        IntStream.range(0, names.size()).filter(i -> names.get(i).equalsIgnoreCase(name)).toArray();
    if (found.length > 1) {
      throw new BadInputException("there are %d columns '%s'; expected one", found.length, name);
    }
    return found.length == 0 ? -1 : found[0];
  }

  private static int require(List<String> names, String name, String option) {
    int position = find(names, name);
    if (position < 0) {
      String shown =
          names.size() > MAX_NAMES_SHOWN
              ? names.subList(0, MAX_NAMES_SHOWN) + " and more"
              : names.toString();
      throw new BadInputException(
          "there is no column '%s'; expected %s to name one of %s", name, option, shown);
    }
    return position;
  }
}
