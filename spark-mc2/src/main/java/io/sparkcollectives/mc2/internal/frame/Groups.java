package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.internal.util.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.util.Checks;
import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The groups in their order, with each one's K and N. */
record Groups(List<String> keys, int[] ks, int[] ns, boolean biased) implements Serializable {
  private static final int KEYS_LISTED = 20;

  static Groups single(int k, int n) {
    return new Groups(List.of("0"), new int[] {k}, new int[] {n}, false);
  }

  /**
   * Checks that the weights are whole, and that the biases fit them.
   *
   * @param keyed whether both name their groups. If not, one group of each belong together
   */
  static Groups of(ParameterSummary weights, @Nullable ParameterSummary biases, boolean keyed) {
    Map<String, ParameterSummary.Seen> matrices = weights.groups();
    Map<String, ParameterSummary.Seen> vectors = biases == null ? Map.of() : biases.groups();
    if (!keyed && matrices.size() == 1 && vectors.size() == 1) {
      vectors = Map.of(matrices.keySet().iterator().next(), vectors.values().iterator().next());
    }
    require(!matrices.isEmpty(), "weights has 0 rows; expected the rows of one group or more.");
    List<String> keys = matrices.keySet().stream().sorted(GroupColumn.ORDER).toList();
    Groups groups = new Groups(keys, new int[keys.size()], new int[keys.size()], biases != null);
    for (int g = 0; g < keys.size(); g++) {
      ParameterSummary.Seen seen = requireNonNull(matrices.get(keys.get(g)));
      groups.ks[g] = seen.rows().length();
      groups.ns[g] = seen.width();
      require(
          seen.rows().cardinality() == groups.ks[g],
          "weights lacks row %d of group %s; expected every row from 0 to %d.",
          seen.rows().nextClearBit(0),
          keys.get(g),
          groups.ks[g] - 1);
      if (biases != null) {
        groups.checkBias(g, vectors.get(keys.get(g)));
      }
    }
    for (String key : vectors.keySet()) {
      require(
          matrices.containsKey(key),
          "biases has group %s, which has no weights; expected one of %s.",
          key,
          groups.listed());
    }
    return groups;
  }

  private void checkBias(int g, ParameterSummary.@Nullable Seen bias) {
    if (bias == null) {
      throw Checks.badArgument(
          "biases lacks group %s; expected one row for each group of the weights.", keys.get(g));
    }
    require(
        bias.width() == ns[g],
        "Column 'biases.values' holds %d values for group %s; expected %d, as in its weights.",
        bias.width(),
        keys.get(g),
        ns[g]);
  }

  /**
   * The same sizes under the keys of other parameters, of which these may be the one unnamed group.
   */
  Groups keyedAs(ParameterSummary other) {
    return count() == 1 ? new Groups(List.copyOf(other.groups().keySet()), ks, ns, biased) : this;
  }

  void checkOneSize() {
    for (int g = 0; g < count(); g++) {
      require(
          ks[g] == ks[0] && ns[g] == ns[0],
          "The weights of group %s are %d x %d; expected %d x %d, as for group %s. Use groupedMatMul for groups of different sizes.",
          keys.get(g),
          ks[g],
          ns[g],
          ks[0],
          ns[0],
          keys.get(0));
    }
  }

  int count() {
    return keys.size();
  }

  /** The group's number, or a negative one. */
  int indexOf(String key) {
    return Collections.binarySearch(keys, key, GroupColumn.ORDER);
  }

  String listed() {
    return count() <= KEYS_LISTED
        ? keys.toString()
        : keys.subList(0, KEYS_LISTED) + " and " + (count() - KEYS_LISTED) + " more";
  }
}
