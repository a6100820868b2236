package io.sparkcollectives.mc2.internal.frame;

import static io.sparkcollectives.spi.Checks.require;
import static java.util.Objects.requireNonNull;

import io.sparkcollectives.spi.Checks;
import java.io.Serializable;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The groups in their order, with each one's K and N. It is all that the driver learns of the
 * weights.
 */
record Groups(List<String> keys, int[] ks, int[] ns, boolean biased) implements Serializable {
  private static final int KEYS_LISTED = 20;

  /** Checks that the weights are whole, and that the biases fit them. */
  static Groups of(Parameters weights, @Nullable Parameters biases) {
    Map<String, ParameterSummary.Seen> matrices = ParameterSummary.of(weights);
    Map<String, ParameterSummary.Seen> vectors =
        biases == null ? Map.of() : ParameterSummary.of(biases);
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
