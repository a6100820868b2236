package io.sparkcollectives.ml.internal.trees;

import static java.util.Objects.requireNonNull;

import io.sparkcollectives.internal.util.Checks;
import io.sparkcollectives.ml.internal.mllib.Tree;
import io.sparkcollectives.ml.internal.rows.Rows;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Turns values into bins. A <i>column</i> is a feature that has thresholds or categories; the other
 * features cannot be split, and are left out.
 */
final class Binning {
  private final String name;
  private final int[] features;
  private final int[] columns;
  private final int[] bins;

  /** Null for a categorical column. */
  private final @Nullable Cuts[] cuts;

  Binning(Rows rows, TreeParams params, Map<Integer, double[]> byFeature) {
    name = rows.columns().features().name();
    features =
        IntStream.concat(
                IntStream.range(0, Math.min(rows.width(), params.categories().length))
                    .filter(feature -> params.categoriesOf(feature) > 0),
                byFeature.entrySet().stream()
                    .filter(each -> each.getValue().length > 0)
                    .mapToInt(Map.Entry::getKey))
            .sorted()
            .toArray();
    columns = new int[rows.width()];
    Arrays.fill(columns, -1);
    bins = new int[features.length];
    cuts = new Cuts[features.length];
    for (int column = 0; column < features.length; column++) {
      double[] own = byFeature.get(features[column]);
      columns[features[column]] = column;
      cuts[column] = own == null ? null : new Cuts(own);
      bins[column] = own == null ? params.categoriesOf(features[column]) : own.length + 1;
    }
  }

  int columns() {
    return features.length;
  }

  int feature(int column) {
    return features[column];
  }

  /** -1 for a feature that is left out. */
  int column(int feature) {
    return columns[feature];
  }

  int bins(int column) {
    return bins[column];
  }

  int mostBins() {
    return Arrays.stream(bins).max().orElse(1);
  }

  boolean isCategorical(int column) {
    return cuts[column] == null;
  }

  /** The largest value that a continuous column's bin holds. */
  double threshold(int column, int bin) {
    return requireNonNull(cuts[column]).threshold(bin);
  }

  int bin(int column, double value) {
    Cuts own = cuts[column];
    if (own != null) {
      return own.bin(value);
    } else if (value < 0 || value >= bins[column]) {
      throw Checks.badArgument(
          "Column '%s' holds %s at index %d, which its metadata makes categorical; expected 0 to %d.",
          name, value, features[column], bins[column] - 1);
    }
    return (int) value;
  }

  /** For each bin of the column that a node splits, 1 if it goes left and else 0. */
  byte[] sides(Tree tree, int node) {
    int column = column(tree.feature(node));
    byte[] sides = new byte[bins[column]];
    BitSet categories = tree.leftCategories(node);
    if (categories == null) {
      Arrays.fill(sides, 0, bin(column, tree.threshold(node)) + 1, (byte) 1);
    } else {
      categories.stream().forEach(category -> sides[category] = 1);
    }
    return sides;
  }
}
