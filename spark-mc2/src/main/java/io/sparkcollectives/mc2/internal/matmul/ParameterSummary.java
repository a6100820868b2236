package io.sparkcollectives.mc2.internal.matmul;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.mc2.internal.frame.GroupColumn;
import io.sparkcollectives.mc2.internal.frame.WeightGroups;
import java.io.Serializable;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Records which rows of which groups some weights or biases have, and their first defect. */
final class ParameterSummary implements Serializable {
  private static final long serialVersionUID = 1;

  /** The row numbers found in one group, and the length of those rows. */
  record Seen(BitSet rows, int width) implements Serializable {}

  private final String role;
  private final HashMap<String, Seen> groups = new HashMap<>();
  private @Nullable String defect;

  private long hash;

  ParameterSummary(String role) {
    this.role = role;
  }

  /** Throws the first defect. Tasks report defects as text, since Spark retries exceptions. */
  static ParameterSummary merged(String role, List<ParameterSummary> parts) {
    ParameterSummary all = new ParameterSummary(role);
    for (ParameterSummary part : parts) {
      require(part.defect == null, "%s", part.defect);
      part.groups.forEach(
          (group, seen) -> seen.rows().stream().forEach(row -> all.add(group, row, seen.width())));
      all.hash += part.hash;
    }
    return all;
  }

  /**
   * Checks that the weights are complete, and that the biases fit them.
   *
   * @param summaries of the weights, and then of the biases if there are any
   * @param keyed whether both name their groups. If not, their only groups belong together
   */
  static WeightGroups groups(
      List<ParameterSummary> summaries, boolean keyed, @Nullable GroupColumn column) {
    List<String> keys = summaries.get(0).keys();
    require(!keys.isEmpty(), "weights has 0 rows; expected the rows of one group or more.");
    int[] ks = new int[keys.size()];
    int[] ns = new int[keys.size()];
    for (int g = 0; g < keys.size(); g++) {
      Seen seen = requireNonNull(summaries.get(0).groups.get(keys.get(g)));
      ks[g] = seen.rows().length();
      ns[g] = seen.width();
      require(
          seen.rows().cardinality() == ks[g],
          "weights lacks row %d of group %s; expected every row from 0 to %d.",
          seen.rows().nextClearBit(0),
          keys.get(g),
          ks[g] - 1);
    }
    WeightGroups groups =
        new WeightGroups(keys, ks, ns, column, "the number of weight rows of group %s");
    if (summaries.size() > 1) {
      summaries.get(1).checkBiases(groups, keyed);
    }
    return groups;
  }

  private void checkBiases(WeightGroups weights, boolean keyed) {
    boolean paired = !keyed && weights.count() == 1 && groups.size() == 1;
    for (int g = 0; g < weights.count(); g++) {
      String key = weights.keys().get(g);
      Seen bias = groups.get(paired ? keys().get(0) : key);
      if (bias == null) {
        throw Checks.badArgument(
            "biases lacks group %s; expected one row for each group of the weights.", key);
      }
      require(
          bias.width() == weights.ns()[g],
          "Column 'biases.values' holds %d values for group %s; expected %d, as in its weights.",
          bias.width(),
          key,
          weights.ns()[g]);
    }
    for (String key : groups.keySet()) {
      require(
          paired || weights.indexOf(key) >= 0,
          "biases has group %s, which has no weights; expected one of %s.",
          key,
          weights.listed());
    }
  }

  List<String> keys() {
    return groups.keySet().stream().sorted(GroupColumn.ORDER).toList();
  }

  long hash() {
    return hash;
  }

  boolean isValid() {
    return defect == null;
  }

  void add(Supplier<TableParameters.ParameterRow> read) {
    try {
      TableParameters.ParameterRow entry = read.get();
      add(entry.group(), entry.row(), entry.values().count());
      hash += entry.hash();
    } catch (IllegalArgumentException e) {
      defect = e.getMessage();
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
