package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;

import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Which rows of which groups some parameters have, and what is wrong with them. */
final class ParameterSummary implements Serializable {
  private static final long serialVersionUID = 1;

  record Seen(BitSet rows, int width) implements Serializable {}

  private final String role;
  private final HashMap<String, Seen> groups = new HashMap<>();
  private @Nullable String problem;

  private long hash;

  ParameterSummary(String role) {
    this.role = role;
  }

  /**
   * Throws for the first problem. A part has it as text, because Spark would retry an exception.
   */
  static ParameterSummary merged(String role, List<ParameterSummary> parts) {
    ParameterSummary all = new ParameterSummary(role);
    for (ParameterSummary part : parts) {
      require(part.problem == null, "%s", part.problem);
      part.groups.forEach(
          (group, seen) -> seen.rows().stream().forEach(row -> all.add(group, row, seen.width())));
      all.hash += part.hash;
    }
    return all;
  }

  Map<String, Seen> groups() {
    return groups;
  }

  long hash() {
    return hash;
  }

  boolean isSound() {
    return problem == null;
  }

  void add(Supplier<TableParameters.Entry> read) {
    try {
      TableParameters.Entry entry = read.get();
      add(entry.group(), entry.row(), entry.values().count());
      hash += entry.hash();
    } catch (IllegalArgumentException e) {
      problem = e.getMessage();
    }
  }

  void addWhole(String group, int rows, int width) {
    BitSet all = new BitSet();
    all.set(0, rows);
    groups.put(group, new Seen(all, width));
  }

  private void add(String group, int row, int width) {
    Seen seen = groups.computeIfAbsent(group, unused -> new Seen(new BitSet(), width));
    if (seen.rows().get(row)) {
      throw Checks.badArgument(
          "%s has %sgroup %s twice; expected it once.",
          role, role.equals("weights") ? "row " + row + " of " : "", group);
    }
    if (seen.width() != width) {
      throw Checks.badArgument(
          "Column '%s.values' holds %d values in row %d of group %s; expected %d, as in the group's other rows.",
          role, width, row, group, seen.width());
    }
    seen.rows().set(row);
  }
}
